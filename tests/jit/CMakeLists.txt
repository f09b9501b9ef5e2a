# The test hands this file's text to NVRTC, besides including it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shim_assertions.inc)
file(READ shim_assertions.inc shim_assertions)
file(CONFIGURE OUTPUT shim_assertions_text.inc CONTENT "R\"inc(@shim_assertions@)inc\"\n" @ONLY)

jitgemm_add_test(jit_test compiler_test.cpp discovery_test.cpp source_test.cpp)
target_include_directories(jit_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_library(fake_cuda MODULE fake_cuda.cpp)
target_link_libraries(fake_cuda PRIVATE jitgemm_cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(fake_cuda PROPERTIES CXX_VISIBILITY_PRESET default)

# NVRTC finds its builtins by their SONAME. There was no CUDA 12.7, so no real library has this one.
file(CONFIGURE OUTPUT fake_builtins.cpp CONTENT "")
add_library(fake_builtins MODULE ${CMAKE_CURRENT_BINARY_DIR}/fake_builtins.cpp)
target_link_options(fake_builtins PRIVATE LINKER:-soname,libnvrtc-builtins.so.12.7)

add_dependencies(jit_test fake_cuda fake_builtins)
