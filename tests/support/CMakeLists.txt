# For tests that run kernels. Linking it builds the emulator too.
add_library(jitgemm_test_support STATIC
  backend.cpp
  rig.cpp
)
target_include_directories(jitgemm_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(jitgemm_test_support PRIVATE -O0)
target_link_libraries(jitgemm_test_support PUBLIC jitgemm_internal PRIVATE jitgemm_emulator_identity)

# The references are the one part of a test that is worth optimising.
target_sources(jitgemm_test_support PRIVATE device.cpp gemm_case.cpp large_gemm.cpp number_formats.cpp tensor.cpp)
set_property(SOURCE gemm_case.cpp large_gemm.cpp number_formats.cpp tensor.cpp
  PROPERTY COMPILE_OPTIONS -O2 -ftree-vectorize)
target_link_libraries(jitgemm_test_support PUBLIC GTest::gtest)

# The same for products with scales, groups, two branches or a custom epilogue.
add_library(jitgemm_product_support STATIC large_dual.cpp product_case.cpp product_reference.cpp product_rows.cpp)
target_compile_options(jitgemm_product_support PRIVATE -O2 -ftree-vectorize)
target_link_libraries(jitgemm_product_support PUBLIC jitgemm_test_support)

# The same for mixture-of-experts layers.
add_library(jitgemm_moe_support STATIC moe_case.cpp moe_reference.cpp)
target_compile_options(jitgemm_moe_support PRIVATE -O2)
target_link_libraries(jitgemm_moe_support PUBLIC jitgemm_test_support)

# The same for latent attention.
add_library(jitgemm_mla_support STATIC mla_case.cpp)
target_compile_options(jitgemm_mla_support PRIVATE -O2 -ftree-vectorize)
target_link_libraries(jitgemm_mla_support PUBLIC jitgemm_test_support)
