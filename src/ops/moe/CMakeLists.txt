target_sources(jitgemm_objects PRIVATE call.cpp json.cpp operands.cpp problem.cpp unplanned.cpp)
