foreach(name gemm fp8 grouped swiglu soft_cap moe mla)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE jitgemm::jitgemm jitgemm_cuda_headers ${CMAKE_DL_LIBS})
endforeach()

add_executable(example_gemm_c gemm.c)
set_target_properties(example_gemm_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(example_gemm_c PRIVATE jitgemm::jitgemm jitgemm_cuda_headers ${CMAKE_DL_LIBS})
