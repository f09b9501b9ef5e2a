jitgemm_add_test(cache_test entry_test.cpp eviction_test.cpp faults_test.cpp store_test.cpp)
