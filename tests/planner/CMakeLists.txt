jitgemm_add_test(planner_test mla_test.cpp moe_test.cpp overlap_test.cpp plans_test.cpp quantize_test.cpp values_test.cpp)
