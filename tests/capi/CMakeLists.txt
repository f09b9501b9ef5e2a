jitgemm_add_test(capi_test
  call_test.cpp fixture.cpp mla_test.cpp moe_test.cpp plan_test.cpp products_test.cpp refusals_test.cpp
  settings_test.cpp)
target_link_libraries(capi_test PRIVATE jitgemm_test_support)
# As in C, the members that an initialiser leaves out are meant to be zero.
target_compile_options(capi_test PRIVATE -Wno-missing-field-initializers)
target_link_options(capi_test PRIVATE LINKER:--wrap=_Znwm)
