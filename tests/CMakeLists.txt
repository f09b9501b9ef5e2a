include(GoogleTest)

# jitgemm_add_test(NAME SOURCES...): a GoogleTest program that may reach below the public API.
function(jitgemm_add_test name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Tests spend their time in the library and in kernels, so optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE jitgemm_internal GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(support)
add_subdirectory(instructions)
add_subdirectory(emulator)
add_subdirectory(install)
add_subdirectory(base)
add_subdirectory(cache)
add_subdirectory(jit)
add_subdirectory(cli)
add_subdirectory(operations)
add_subdirectory(problems)
add_subdirectory(prewarm)
