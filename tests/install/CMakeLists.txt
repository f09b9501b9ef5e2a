if(NOT JITGEMM_INSTALL)
  return()
endif()

foreach(case moved_package find_package pkg_config exports command headers_in_cxx17 headers_under_nvcc
    add_subdirectory)
  add_test(NAME Install.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case})
  set_tests_properties(Install.${case} PROPERTIES SKIP_RETURN_CODE 77)
  set_property(TEST Install.${case} PROPERTY ENVIRONMENT
    BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}"
    LIBDIR=${CMAKE_INSTALL_LIBDIR} CUDA_INCLUDE_DIR=${JITGEMM_CUDA_INCLUDE_DIR})
  if(case STREQUAL moved_package)
    set_tests_properties(Install.${case} PROPERTIES FIXTURES_SETUP package)
  else()
    set_tests_properties(Install.${case} PROPERTIES FIXTURES_REQUIRED package)
  endif()
endforeach()
