add_executable(jitgemm_cli
  bench.cpp
  cache.cpp
  command.cpp
  commands.cpp
  doctor.cpp
  emulate.cpp
  explain.cpp
  main.cpp
  measuring.cpp
  model.cpp
  model_config.cpp
  model_quantization.cpp
  prewarm.cpp
  problem_arguments.cpp
  source.cpp
  tune.cpp
)
set_target_properties(jitgemm_cli PROPERTIES OUTPUT_NAME jitgemm)
target_include_directories(jitgemm_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# The command spends its time in the library and on the GPU, so optimising it would only slow the build.
target_compile_options(jitgemm_cli PRIVATE -O0)
# The public API comes from the shared library. The archive adds only what that hides: src/base and src/cuda.
target_link_libraries(jitgemm_cli PRIVATE
  jitgemm_bench jitgemm_emulator_identity jitgemm_tool_support jitgemm::jitgemm jitgemm_internal CLI11::CLI11)
