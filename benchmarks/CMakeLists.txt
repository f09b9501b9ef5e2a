# A program of its own, since it replaces operator new and watches the library's calls to the driver.
add_executable(jitgemm_latency latency.cpp)
target_link_libraries(jitgemm_latency PRIVATE jitgemm_bench jitgemm_tool_support jitgemm_internal)

# Built only by name: `ninja cache_hit`.
add_executable(cache_hit EXCLUDE_FROM_ALL cache_hit.cpp)
target_link_libraries(cache_hit PRIVATE jitgemm_internal)
