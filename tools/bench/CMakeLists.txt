# Checking and timing, for the command's bench and tune. Whoever links it chooses the form of the library.
add_library(jitgemm_bench STATIC
  arena.cpp bench.cpp elements.cpp gpu.cpp journal.cpp operation.cpp reference.cpp report.cpp row.cpp timing.cpp
  gemm/blas_form.cpp gemm/elementwise.cpp gemm/estimate.cpp gemm/operation.cpp gemm/peer.cpp gemm/product.cpp
  gemm/reference.cpp mla/operation.cpp moe/estimate.cpp moe/layer.cpp moe/operation.cpp quantize/operation.cpp)
target_include_directories(jitgemm_bench PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(jitgemm_bench PUBLIC jitgemm_private)
# Only the loops over elements repay the time that optimising takes.
target_compile_options(jitgemm_bench PRIVATE -O0)
set_source_files_properties(arena.cpp elements.cpp gemm/estimate.cpp mla/operation.cpp moe/estimate.cpp
  quantize/operation.cpp PROPERTIES COMPILE_OPTIONS -O2)

if(EXISTS ${JITGEMM_CUDA_INCLUDE_DIR}/cublasLt.h)
  target_sources(jitgemm_bench PRIVATE gemm/cublaslt.cpp)
else()
  target_sources(jitgemm_bench PRIVATE gemm/cublaslt_absent.cpp)
endif()
