# The tests import the package as it is installed, from a folder in the build tree.
set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
add_test(NAME Python.install COMMAND sh -c [[rm -rf "$2" && "$0" --install "$1" --component python --prefix "$2"]]
  ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${site})
set_tests_properties(Python.install PROPERTIES FIXTURES_SETUP python_package)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${Python_EXECUTABLE} ${file})
  set_tests_properties(Python.${name} PROPERTIES FIXTURES_REQUIRED python_package
    ENVIRONMENT "PYTHONPATH=${site};JITGEMM_CACHE_DIR=${PROJECT_BINARY_DIR}/test_cache/python")
endforeach()
