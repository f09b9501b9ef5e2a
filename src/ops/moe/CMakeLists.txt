target_sources(jitgemm_objects PRIVATE
  arguments.cpp
  call.cpp
  config.cpp
  describe.cpp
  json.cpp
  operands.cpp
  plan.cpp
  planner.cpp
  problem.cpp
  products.cpp
  search_space.cpp
  source.cpp
  workspace.cpp
)
