# Every installed path is relative to the file that holds it, so the package can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS jitgemm EXPORT jitgemm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/jitgemm TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# The library has no dependency that its users must find, so the exported targets are the whole package file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jitgemm)
install(EXPORT jitgemm NAMESPACE jitgemm:: FILE jitgemmConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(jitgemmConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/jitgemmConfigVersion.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE pkgconfig_to_prefix)
file(RELATIVE_PATH prefix_to_libraries ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_headers ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/jitgemm.pc.in jitgemm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jitgemm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(JITGEMM_BUILD_TOOLS)
  file(RELATIVE_PATH programs_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET jitgemm_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${programs_to_libraries}")
  install(TARGETS jitgemm_cli jitgemm_emulator)
endif()
