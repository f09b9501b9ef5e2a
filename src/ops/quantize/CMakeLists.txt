target_sources(jitgemm_objects PRIVATE
  call.cpp config.cpp cost.cpp design.cpp json.cpp operands.cpp plan.cpp planner.cpp problem.cpp source.cpp)
