# The examples use the Python package and the CMake package as the tests in python/ and install/ install them.
add_test(NAME Docs COMMAND ${PROJECT_SOURCE_DIR}/tests/python/run.sh ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Docs PROPERTIES FIXTURES_REQUIRED "python_package;package")
set_property(TEST Docs PROPERTY ENVIRONMENT
  BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER} CC=${CMAKE_C_COMPILER}
  CMAKE_PREFIX_PATH=${PROJECT_BINARY_DIR}/tests/install/moved PYTHONPATH=${PROJECT_BINARY_DIR}/tests/python/site
  JITGEMM_TEST_EMULATOR=1 JITGEMM_CACHE_DIR=${PROJECT_BINARY_DIR}/test_cache/python)
