if(NOT JITGEMM_INSTALL)
  return()
endif()

# What the shared library is linked from.
set(archives $<TARGET_FILE:jitgemm_internal>)
get_target_property(fmt_type jitgemm_fmt TYPE)
if(fmt_type STREQUAL STATIC_LIBRARY)
  string(APPEND archives :$<TARGET_FILE:jitgemm_fmt>)
endif()

foreach(case moved_package find_package pkg_config exports command headers_in_cxx17 headers_under_nvcc
    add_subdirectory header_in_c99 c_with_pkg_config c_with_find_package next_minor_version)
  add_test(NAME Install.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case})
  set_tests_properties(Install.${case} PROPERTIES SKIP_RETURN_CODE 77)
  set_property(TEST Install.${case} PROPERTY ENVIRONMENT
    BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}"
    CC=${CMAKE_C_COMPILER} "CFLAGS=${CMAKE_C_FLAGS}" VERSION=${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    ARCHIVES=${archives} LIBDIR=${CMAKE_INSTALL_LIBDIR} CUDA_INCLUDE_DIR=${JITGEMM_CUDA_INCLUDE_DIR})
  if(case STREQUAL moved_package)
    set_tests_properties(Install.${case} PROPERTIES FIXTURES_SETUP package)
  else()
    set_tests_properties(Install.${case} PROPERTIES FIXTURES_REQUIRED package)
  endif()
endforeach()
