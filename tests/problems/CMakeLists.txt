jitgemm_add_test(problems_test
  allocation_test.cpp
  arguments_test.cpp
  custom_test.cpp
  dual_test.cpp
  files_test.cpp
  fp8_test.cpp
  grouped_test.cpp
  json_test.cpp
  mla_test.cpp
  moe_test.cpp
  quantize_test.cpp
  round_trip_test.cpp
)
target_compile_definitions(problems_test PRIVATE JITGEMM_BENCHMARKS="${PROJECT_SOURCE_DIR}/benchmarks")
target_link_options(problems_test PRIVATE LINKER:--wrap=_Znwm)
