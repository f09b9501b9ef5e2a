jitgemm_add_test(base_test fork_test.cpp settings_test.cpp)
