target_sources(jitgemm_objects PRIVATE
  api.cpp
  cure.cpp
  fused_moe.cpp
  gemm.cpp
  kernel.cpp
  mla_decode.cpp
  plan.cpp
  prewarm.cpp
  problem_file.cpp
  quantize.cpp
  recorder.cpp
  resolution.cpp
  scratch.cpp
  single_kernel.cpp
  site.cpp
  state.cpp
  tensor_maps.cpp
  tuning.cpp
  tuning_table.cpp
)
set_property(SOURCE api.cpp TARGET_DIRECTORY jitgemm_objects
  PROPERTY COMPILE_DEFINITIONS JITGEMM_VERSION="${PROJECT_VERSION}")
