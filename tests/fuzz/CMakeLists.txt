if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "JITGEMM_BUILD_FUZZERS needs libFuzzer: configure with -DCMAKE_CXX_COMPILER=clang++")
endif()

# jitgemm_add_fuzzer(NAME SOURCE LIBRARY_SOURCES...): a libFuzzer program under ASan and UBSan. It compiles its
# own instrumented copy of the few library sources that it needs, named relative to src/.
function(jitgemm_add_fuzzer name source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(${name} ${source} ${ARGN})
  set(instrumentation -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(${name} PRIVATE -O1 -gline-tables-only ${instrumentation})
  target_link_options(${name} PRIVATE ${instrumentation})
  target_link_libraries(${name} PRIVATE jitgemm_private)
endfunction()

jitgemm_add_fuzzer(fuzz_cache_entry cache_entry.cpp base/hash.cpp cache/entry.cpp jit/ptxas_report.cpp)

# By pattern, so that the fuzzer also sees into the reader of a new operation.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB readers CONFIGURE_DEPENDS RELATIVE ${src} ${src}/ops/json/*.cpp ${src}/ops/*/json*.cpp ${src}/ops/*/problem.cpp)
jitgemm_add_fuzzer(fuzz_problem_file problem_file.cpp base/spelling.cpp ${readers})
# A problem refers to its planner, which this fuzzer never runs.
target_link_libraries(fuzz_problem_file PRIVATE jitgemm_internal)
