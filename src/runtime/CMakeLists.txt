target_sources(jitgemm_objects PRIVATE
  problem_file.cpp
)
