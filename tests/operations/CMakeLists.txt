# jitgemm_test_on(ARCHITECTURE PREFIX PROGRAM PATTERNS... [SMS N]): runs some of a program's tests again, on the emulator
# posing as another GPU, as the test EmulatedTarget.<PREFIX><ARCHITECTURE>. It has 4 SMs, or as many as SMS says.
function(jitgemm_test_on architecture prefix program)
  cmake_parse_arguments(given "" SMS "" ${ARGN})
  if(NOT given_SMS)
    set(given_SMS 4)
  endif()
  set(name EmulatedTarget.${prefix}${architecture})
  list(JOIN given_UNPARSED_ARGUMENTS ":" filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "JITGEMM_TEST_EMULATOR=1;JITGEMM_EMULATOR_TARGET=${architecture}:${given_SMS}"
    FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

jitgemm_add_test(operations_test
  determinism_test.cpp gemm_test.cpp hopper_test.cpp large_test.cpp portable_test.cpp property_test.cpp)
target_link_libraries(operations_test PRIVATE jitgemm_test_support)
# The emulator usually has too few SMs to split a tile that many ways.
jitgemm_test_on(sm_90a whole_ operations_test Hopper.AddsUpManyPiecesInRounds SMS 132)
set_property(TEST EmulatedTarget.whole_sm_90a APPEND PROPERTY FAIL_REGULAR_EXPRESSION SKIPPED)

jitgemm_add_test(quantize_test quantize_case.cpp quantize_test.cpp)
target_link_libraries(quantize_test PRIVATE jitgemm_test_support)
set_property(SOURCE quantize_case.cpp PROPERTY COMPILE_OPTIONS -O2)
# Before sm_80 magnitudes are compared as integers, and before sm_89 fp8 is rounded without its instruction.
jitgemm_test_on(sm_70 quantize_ quantize_test Quantize.*Special* Quantize.Rounds*)

jitgemm_add_test(products_test
  custom_test.cpp dual_test.cpp fp8_test.cpp grouped_test.cpp products_contract_test.cpp random_products_test.cpp)
target_link_libraries(products_test PRIVATE jitgemm_product_support)

jitgemm_add_test(moe_test moe_contract_test.cpp moe_test.cpp random_moe_test.cpp sequence_test.cpp)
target_link_libraries(moe_test PRIVATE jitgemm_moe_support)
# Before sm_80 chunks wait in registers, and sm_70 has a multiplier of its own.
foreach(architecture sm_70 sm_75 sm_80)
  jitgemm_test_on(${architecture} sequence_ moe_test MoeSchedule.KeepsTheBits*)
endforeach()

jitgemm_add_test(mla_test mla_append_test.cpp mla_contract_test.cpp mla_test.cpp)
target_link_libraries(mla_test PRIVATE jitgemm_mla_support)
# sm_80 has no instruction for fp8, and sm_89 too little shared memory for the deeper rings.
foreach(architecture sm_80 sm_89)
  jitgemm_test_on(${architecture} mla_ mla_test Mla.TakesEachFormat/portable)
endforeach()

jitgemm_add_test(route_test permute_test.cpp route_test.cpp)
target_link_libraries(route_test PRIVATE jitgemm_test_support)
# Before sm_80 a warp finds its largest value with shuffles.
jitgemm_test_on(sm_75 route_ route_test Route.BreaksTies*)

jitgemm_add_test(contract_test call_test.cpp model_test.cpp process_test.cpp quantize_case.cpp scratch_test.cpp)
target_link_libraries(contract_test PRIVATE jitgemm_test_support)
# call_test.cpp counts the calls of operator new(size_t) that the library makes, and not those of the driver.
target_link_options(contract_test PRIVATE LINKER:--wrap=_Znwm)

# model_test.cpp holds a copy of this file's text, since a build may be moved away from its sources.
set(model ${PROJECT_SOURCE_DIR}/jit_cache/models/llama-3.1-8b.jsonl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
file(READ ${model} model_text)
file(CONFIGURE OUTPUT model_text.inc CONTENT "R\"inc(@model_text@)inc\"\n" @ONLY)
target_include_directories(contract_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

jitgemm_add_test(soak_test quantize_case.cpp soak_test.cpp)
target_link_libraries(soak_test PRIVATE jitgemm_mla_support jitgemm_moe_support jitgemm_product_support jitgemm_tool_support)
add_dependencies(soak_test jitgemm_cli)

# sm_70, sm_75 and sm_80 each have instructions of their own. The rest differ from sm_80 in their shared memory
# and, from sm_100, in dependent launch and in how they store.
set(chosen Gemm.IsRightAtOddSizes RandomCalls.*/0)
jitgemm_test_on(sm_70 "" operations_test ${chosen} Tensor/MnnBatched.* PortableMultiplier.*/mma_f16
  PortableSchedule.*/mma*)
jitgemm_test_on(sm_75 "" operations_test ${chosen} Tensor/MnnBatched.* PortableMultiplier.*/mma_f16
  PortableMultiplier.*/mma_i8)
jitgemm_test_on(sm_80 "" operations_test ${chosen} GemmF32.* Gemm.MultipliesInt8Exactly Reruns.*/portable*)
jitgemm_test_on(sm_86 "" operations_test PortableSchedule.*/mma_128x128x1_p2x2 RandomCalls.*/1)
jitgemm_test_on(sm_89 "" operations_test PortableSchedule.*/mma_128x128x1_p2x2 RandomCalls.*/2)
jitgemm_test_on(sm_100 "" operations_test PortableSchedule.*/mma_128x128x1_p2x2 RandomCalls.*/3)
jitgemm_test_on(sm_120 "" operations_test PortableSchedule.*/mma_128x128x1_p2x2 RandomCalls.*/4)

# fp8 is widened to f16 up to sm_86, on each generation's own instructions, and is native from sm_89. Groups and
# two products meet each generation's loads.
set(products Fp8Gemm.MultipliesEveryValue* Fp8Gemm.HasBatches* Grouped.ByIdsWrites* Dual.TakesBlockScaled*)
list(TRANSFORM products APPEND /portable)
foreach(architecture sm_70 sm_75 sm_80 sm_89)
  jitgemm_test_on(${architecture} fp8_ products_test ${products})
endforeach()
