// Every warm call analyses its arguments, so that must never touch the heap.
#include "ops/mla/call.hpp"
#include "ops/moe/call.hpp"
#include "problems/fixture.hpp"
#include "support/allocations.hpp"

namespace jitgemm::testing {
namespace {

template <class Operation>
void expect_no_allocation(const Operation& operation) {
  const std::size_t before = allocations;
  const ops::gemm::Call call = ops::gemm::analyze(operation, {});
  EXPECT_EQ(allocations - before, 0);
  EXPECT_EQ(definition(problem(operation)), call.problem);
  EXPECT_GT(allocations - before, 0);  // So they are being counted.
}

TEST(Analysis, AllocatesNothing) {
  const Input a{address(0), DType::e4m3, {2, 8, 256}};
  const Input b{address(1), DType::e4m3, {2, 256, 128}};
  const Output out{address(2), DType::e4m3, {2, 8, 128}};
  const Scale a_scale{{address(3), DType::f32, {2, 8, 2}}, {1, 128}};
  const OutputScale out_scale{{address(4), DType::f32, {2, 8, 1}}, {1, 128}};
  const CustomEpilogue custom{"return a_name_too_long_for_a_short_string * factor;",
                              {{"a_name_too_long_for_a_short_string", {address(5), DType::f32, {128}}}},
                              {{"factor", 2}},
                              {{"extra", {address(6), DType::f32, {2, 8, 128}}}}};
  expect_no_allocation(Gemm{a, b, out, {.custom = custom}, a_scale, {}, out_scale});
  expect_no_allocation(
      GroupedGemm{a, b, out, Grouping::counts, {address(7), DType::i32, {2}}, {.custom = custom}, a_scale});
  expect_no_allocation(
      DualGemm{.a = a, .gate = {b}, .up = {b}, .out = out, .a_scale = a_scale, .custom = custom});
}

TEST(Analysis, AllocatesNothingForAMixtureOfExperts) {
  const Output x{address(0), DType::bf16, {4, 128}};
  const FusedMoe layer{.x = x,
                       .w1 = {{address(1), DType::i8, {2, 64, 128}}, {{address(2), DType::f32, {2, 64, 1}}}},
                       .w2 = {{address(3), DType::i8, {2, 128, 32}}, {{address(4), DType::f32, {1}}}},
                       .ids = {address(5), DType::i32, {4, 2}},
                       .weights = {address(6), DType::f32, {4, 2}},
                       .out = x,
                       .expert_map = {address(7), DType::i32, {8}},
                       .schedule = {.sequence = {8, 4}}};
  const std::size_t before = allocations;
  EXPECT_EQ(ops::moe::analyze(layer, {}).problem.inter, 32);
  EXPECT_EQ(allocations - before, 0);
}

TEST(Analysis, AllocatesNothingForAttention) {
  const MlaDecode attention{.q = {address(0), DType::bf16, {3, 1, 16, 576}},
                            .cache = {address(1), DType::e4m3, {9, 64, 656}},
                            .page_table = {address(2), DType::i32, {3, 5}},
                            .lengths = {address(3), DType::i32, {3}},
                            .out = {address(4), DType::bf16, {3, 1, 16, 512}},
                            .lse = {address(5), DType::f32, {3, 16, 1}},
                            .sinks = {address(6), DType::f32, {16}}};
  const std::size_t before = allocations;
  EXPECT_EQ(ops::mla::analyze(attention, {}).problem.length, 320);
  EXPECT_EQ(allocations - before, 0);
}

}  // namespace
}  // namespace jitgemm::testing
