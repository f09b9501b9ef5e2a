jitgemm_add_test(cache_test entry_test.cpp eviction_test.cpp faults_test.cpp store_test.cpp)

if(TARGET jitgemm_cli)
  jitgemm_add_test(cache_command_test command_test.cpp)
  add_dependencies(cache_command_test jitgemm_cli)
endif()
