target_sources(jitgemm_objects PRIVATE
  entries.cpp fields.cpp keys.cpp operations.cpp problem_set.cpp reader.cpp sizes.cpp)
