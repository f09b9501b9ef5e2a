target_sources(jitgemm_objects PRIVATE
  append_call.cpp append_plan.cpp call.cpp cost.cpp design.cpp json.cpp keys.cpp plan.cpp planner.cpp problem.cpp
  source.cpp)
