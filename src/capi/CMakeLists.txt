target_sources(jitgemm_objects PRIVATE
  call.cpp
  checks.cpp
  mla.cpp
  moe.cpp
  per_thread.cpp
  plan.cpp
  prewarm.cpp
  products.cpp
  quantize.cpp
  runtime.cpp
  status.cpp
  values.cpp
)
