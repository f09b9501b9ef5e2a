set(kernel_root ${PROJECT_SOURCE_DIR}/kernels)
set(embed_script ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake)
set(embedded_source ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)

# The list of names is rewritten only when it changes, so that removing or renaming a header counts too.
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${kernel_root}/*.cuh)
file(CONFIGURE OUTPUT kernel_headers.txt CONTENT "${kernel_headers}" @ONLY)

add_custom_command(
  OUTPUT ${embedded_source}
  COMMAND ${CMAKE_COMMAND} -DROOT=${kernel_root} -DOUTPUT=${embedded_source} -P ${embed_script}
  DEPENDS ${kernel_headers} ${embed_script} ${CMAKE_CURRENT_BINARY_DIR}/kernel_headers.txt
  COMMENT "Embedding the kernel headers"
  VERBATIM)
# The rule belongs to this directory, so the library in the one above reaches it through a target.
add_custom_target(jitgemm_embed_headers DEPENDS ${embedded_source})
add_dependencies(jitgemm_objects jitgemm_embed_headers)

target_sources(jitgemm_objects PRIVATE
  cache.cpp compiler.cpp includes.cpp ptxas_report.cpp recipe.cpp ${embedded_source})
