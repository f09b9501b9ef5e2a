target_sources(jitgemm_objects PRIVATE
  api.cpp
  gemm.cpp
  kernel.cpp
  plan.cpp
  scratch.cpp
  site.cpp
  state.cpp
)
set_property(SOURCE api.cpp TARGET_DIRECTORY jitgemm_objects
  PROPERTY COMPILE_DEFINITIONS JITGEMM_VERSION="${PROJECT_VERSION}")
