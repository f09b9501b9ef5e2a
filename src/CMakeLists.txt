# What code inside the project compiles against: the private headers and the libraries behind them.
add_library(jitgemm_private INTERFACE)
target_include_directories(jitgemm_private INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/kernels)
target_link_libraries(jitgemm_private INTERFACE
  jitgemm_cuda_headers jitgemm_fmt jitgemm_xxhash nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# Compiled once, for the shared library and for the tests and tools that reach below the public API.
add_library(jitgemm_objects OBJECT)
target_link_libraries(jitgemm_objects PUBLIC jitgemm_private)
foreach(layer base cuda cache jit ops runtime capi)
  add_subdirectory(${layer})
endforeach()

add_library(jitgemm_internal STATIC $<TARGET_OBJECTS:jitgemm_objects>)
target_link_libraries(jitgemm_internal PUBLIC jitgemm_private)

add_library(jitgemm SHARED $<TARGET_OBJECTS:jitgemm_objects>)
add_library(jitgemm::jitgemm ALIAS jitgemm)
target_include_directories(jitgemm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(jitgemm PUBLIC cxx_std_17)
target_link_libraries(jitgemm PRIVATE $<BUILD_INTERFACE:jitgemm_private>)
# The soname is that of the C ABI, and no release changes it. The C++ API is versioned by its symbols.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
configure_file(${PROJECT_SOURCE_DIR}/cmake/exports.map ${exports} @ONLY)
set_target_properties(jitgemm PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports})
# The driver keeps callbacks into the library for as long as a graph lives, so dlclose must leave it mapped.
target_link_options(jitgemm PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
