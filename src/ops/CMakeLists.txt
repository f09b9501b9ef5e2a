target_sources(jitgemm_objects PRIVATE
  overlap.cpp
  views.cpp
  wgmma_header.cpp
  gemm/call.cpp
  gemm/json.cpp
  gemm/operands.cpp
  gemm/problem.cpp
)
add_subdirectory(json)
