# Each dependency is taken from the system if it is there, and else fetched at a pinned version. All are
# header-only or static, so that what is built needs only the C and C++ runtimes.
include(FetchContent)

set(BUILD_SHARED_LIBS OFF)
find_package(Threads REQUIRED)

# jitgemm_fetch(NAME REPOSITORY TAG [options of FetchContent_Declare]) leaves the source in <name>_SOURCE_DIR.
# With `SOURCE_SUBDIR none` the dependency's own CMakeLists.txt is not read.
macro(jitgemm_fetch name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
    GIT_SHALLOW ON ${ARGN})
  FetchContent_MakeAvailable(${name})
endmacro()

function(jitgemm_header_library name)
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${ARGN})
endfunction()

# pip's builds have their site-packages on CMake's prefix path, and NVIDIA's wheels are the last resort.
find_path(JITGEMM_CUDA_INCLUDE_DIR cuda.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include NO_DEFAULT_PATH)
find_path(JITGEMM_CUDA_INCLUDE_DIR cuda.h PATH_SUFFIXES nvidia/cu13/include
  DOC "The folder that holds cuda.h and nvrtc.h")
if(NOT JITGEMM_CUDA_INCLUDE_DIR)
  message(FATAL_ERROR "cuda.h was not found. Set CUDA_HOME or -DJITGEMM_CUDA_INCLUDE_DIR, or run "
    "tools/quickstart.sh, which takes the headers and NVRTC from NVIDIA's pip packages.")
endif()
jitgemm_header_library(jitgemm_cuda_headers ${JITGEMM_CUDA_INCLUDE_DIR})

# jitgemm_fmt
find_package(fmt 9 QUIET)
if(fmt_FOUND)
  get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  if(fmt_VERSION VERSION_LESS 11)
    set(fmt_source ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
  endif()
else()
  jitgemm_fetch(fmt fmtlib/fmt 10.2.1 SOURCE_SUBDIR none)
  set(fmt_headers ${fmt_SOURCE_DIR}/include)
  set(fmt_source ${fmt_SOURCE_DIR}/src/format.cc)
endif()
if(fmt_source)
  add_library(jitgemm_fmt STATIC ${fmt_source})
  target_include_directories(jitgemm_fmt SYSTEM PUBLIC ${fmt_headers})
else()
  add_library(jitgemm_fmt INTERFACE)
  target_link_libraries(jitgemm_fmt INTERFACE fmt::fmt-header-only)
endif()

# nlohmann_json::nlohmann_json
find_package(nlohmann_json 3.11 QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
  jitgemm_fetch(json nlohmann/json v3.11.3 SOURCE_SUBDIR none)
  jitgemm_header_library(jitgemm_json ${json_SOURCE_DIR}/include)
  add_library(nlohmann_json::nlohmann_json ALIAS jitgemm_json)
endif()

# jitgemm_xxhash
find_path(JITGEMM_XXHASH_INCLUDE_DIR xxhash.h)
if(JITGEMM_XXHASH_INCLUDE_DIR)
  jitgemm_header_library(jitgemm_xxhash ${JITGEMM_XXHASH_INCLUDE_DIR})
else()
  jitgemm_fetch(xxhash Cyan4973/xxHash v0.8.2 SOURCE_SUBDIR none)
  jitgemm_header_library(jitgemm_xxhash ${xxhash_SOURCE_DIR})
endif()

if(JITGEMM_BUILD_TOOLS)
  # CLI11::CLI11
  find_package(CLI11 2.1 QUIET)
  if(NOT TARGET CLI11::CLI11)
    jitgemm_fetch(cli11 CLIUtils/CLI11 v2.4.2 SOURCE_SUBDIR none)
    jitgemm_header_library(jitgemm_cli11 ${cli11_SOURCE_DIR}/include)
    add_library(CLI11::CLI11 ALIAS jitgemm_cli11)
  endif()

  # Boost::context
  set(Boost_USE_STATIC_LIBS ON)
  find_package(Boost 1.71 CONFIG QUIET COMPONENTS context)
  if(NOT TARGET Boost::context)
    set(BOOST_INCLUDE_LIBRARIES context)
    FetchContent_Declare(boost
      URL https://github.com/boostorg/boost/releases/download/boost-1.86.0/boost-1.86.0-cmake.tar.xz)
    FetchContent_MakeAvailable(boost)
  endif()
endif()

if(JITGEMM_BUILD_TESTS)
  # GTest::gmock and GTest::gtest_main
  find_package(GTest QUIET)
  if(NOT TARGET GTest::gmock)
    set(INSTALL_GTEST OFF)
    jitgemm_fetch(googletest google/googletest v1.14.0)
  endif()
endif()
