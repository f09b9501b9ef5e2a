foreach(name gemm fp8 grouped swiglu soft_cap moe mla)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE jitgemm::jitgemm jitgemm_cuda_headers ${CMAKE_DL_LIBS})
endforeach()
