jitgemm_add_test(problems_test files_test.cpp json_test.cpp)
