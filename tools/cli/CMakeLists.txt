add_executable(jitgemm_cli
  command.cpp
  commands.cpp
  main.cpp
  problem_arguments.cpp
  source.cpp
)
set_target_properties(jitgemm_cli PROPERTIES OUTPUT_NAME jitgemm)
target_include_directories(jitgemm_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# The command spends its time in the library and on the GPU, so optimising it would only slow the build.
target_compile_options(jitgemm_cli PRIVATE -O0)
# The public API comes from the shared library. The archive adds only what that hides: src/base and src/cuda.
target_link_libraries(jitgemm_cli PRIVATE jitgemm::jitgemm jitgemm_internal CLI11::CLI11)
