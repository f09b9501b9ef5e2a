# A program of its own, since it replaces operator new and watches the library's calls to the driver.
add_executable(jitgemm_latency latency.cpp)
target_link_libraries(jitgemm_latency PRIVATE jitgemm_bench jitgemm_tool_support jitgemm_internal)

# Built only by name, as in `ninja cache_hit`.
foreach(program cache_hit cost_model)
  add_executable(${program} EXCLUDE_FROM_ALL ${program}.cpp)
  target_link_libraries(${program} PRIVATE jitgemm_internal)
endforeach()
