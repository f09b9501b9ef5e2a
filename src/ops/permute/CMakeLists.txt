target_sources(jitgemm_objects PRIVATE call.cpp json.cpp plan.cpp)
