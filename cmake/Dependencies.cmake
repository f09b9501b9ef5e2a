find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

find_path(JITGEMM_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include REQUIRED)
add_library(jitgemm_cuda_headers INTERFACE)
target_include_directories(jitgemm_cuda_headers SYSTEM INTERFACE ${JITGEMM_CUDA_INCLUDE_DIR})

if(JITGEMM_BUILD_TESTS)
  find_package(GTest REQUIRED)
endif()
