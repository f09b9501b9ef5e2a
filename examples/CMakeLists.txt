add_executable(example_gemm gemm.cpp)
target_link_libraries(example_gemm PRIVATE jitgemm::jitgemm jitgemm_cuda_headers ${CMAKE_DL_LIBS})
