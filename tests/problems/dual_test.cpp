// What dual_gemm() and split() make of their arguments.
#include <cmath>

#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

class Dual : public CallTest<DualGemm, dual_gemm> {
 protected:
  Dual() {
    call = {.a = {address(0), DType::bf16, {24, 256}},
            .gate = {.b = Input{address(1), DType::bf16, {64, 256}}.transposed()},
            .up = {.b = Input{address(2), DType::bf16, {64, 256}}.transposed()},
            .out = {address(3), DType::bf16, {24, 64}}};
  }

  const std::string sizes = R"("op": "dual_gemm", "m": 24, "n": 64, "k": 256)";
};

TEST_F(Dual, TheDefaultIsSwiGlu) {
  EXPECT_EQ(posed(), json(sizes));
  EXPECT_EQ(analyzed().problem.activation, Activation::silu);
  EXPECT_EQ(analyzed().products[1].b.data, address(2));
  expect_to_reach_the_driver();
}

TEST_F(Dual, EachProductHasItsOwnLayoutAndEpilogue) {
  call.gate.bias = {address(4), DType::f32, {64}};
  call.up = {
      .b = {address(2), DType::bf16, {256, 64}}, .alpha = 2, .out = {address(5), DType::f16, {24, 64}}};
  call.up.c = call.up.out;
  call.clamp = Clamp{.limit = 3};
  call.round_products = true;
  EXPECT_EQ(posed(), json(sizes + R"(, "bias": "f32", "up_b_layout": "n", "up_alpha": true, "up_c": "f16",
                                       "up_out": "f16", "clamp": true, "round_products": true)"));
  EXPECT_EQ(analyzed().clamp.limit, 3);
  EXPECT_EQ(analyzed().products[0].alpha.value, 1);
  EXPECT_EQ(analyzed().products[1].alpha.value, 2);
}

TEST_F(Dual, OneColumnMayStandForAll) {
  call.up.b = {address(2), DType::bf16, {256, 1}};
  EXPECT_EQ(posed(), json(sizes + R"(, "up_b_layout": "s")"));
  EXPECT_EQ(analyzed().products[1].b.column_stride, 0);
}

TEST_F(Dual, ABatchFoldsIntoMOnlyIfItSharesBothWeights) {
  call.a.shape = {3, 24, 256};
  call.out.shape = {3, 24, 64};
  EXPECT_EQ(analyzed().problem.m, 72);
  call.up.b = Input{address(2), DType::bf16, {3, 64, 256}}.transposed();
  EXPECT_EQ(posed(), json(sizes + R"(, "batch": 3)"));
}

TEST_F(Dual, CustomCodeReplacesTheActivation) {
  call.custom.code = "gate * up";
  EXPECT_EQ(analyzed().problem.activation, Activation::none);
  EXPECT_THAT(refusal(call.clamp, Clamp{}), HasSubstr("clamp in its code"));
  EXPECT_THAT(refusal(call.activation, Activation::gelu), HasSubstr("apply it in the code"));
}

TEST_F(Dual, BadArgumentsAreNamed) {
  EXPECT_THAT(refusal(call.up, {}), HasSubstr("up.b has shape []"));
  EXPECT_THAT(refusal(call.up.b.shape, {128, 64}),
              HasSubstr("up.b has shape [128, 64], so their K is 256 and 128"));
  EXPECT_THAT(refusal(call.gate.b.shape, {256, 128}), HasSubstr("split() cuts"));
  EXPECT_THAT(refusal(call.up.b.dtype, DType::f16), HasSubstr("a is bf16 and up.b is f16"));
  EXPECT_THAT(refusal(call.up.beta, 1), HasSubstr("there is no up.c"));
  EXPECT_THAT(refusal(call.gate.out, {address(4), DType::bf16, {24, 1}}),
              HasSubstr("gate.out has shape [24, 1]"));
  EXPECT_THAT(refusal(call.gate.out, {address(4), DType::e4m3, {24, 64}}), HasSubstr("gate.out is e4m3"));
  EXPECT_THAT(refusal(call.clamp, Clamp{.limit = NAN}), HasSubstr("clamp.limit is nan"));
  EXPECT_THAT(refusal(call.clamp, Clamp{.alpha = INFINITY}), HasSubstr("must be finite"));
  call.clamp = Clamp{};
  EXPECT_THAT(refusal(call.activation, Activation::gelu), HasSubstr("only with the activation silu"));

  call.a.dtype = call.gate.b.dtype = call.up.b.dtype = DType::i8;
  EXPECT_THAT(refusal(call.out.dtype, DType::i32), HasSubstr("a dual product of i8"));
  call.a.dtype = call.gate.b.dtype = call.up.b.dtype = DType::e4m3;
  EXPECT_THAT(refusal(call.up.b.dtype, DType::e5m2), HasSubstr("the type of gate.b"));
  EXPECT_THAT(refusal(call.up.b_scale, {{address(4), DType::f32, {2, 1}}, {128, 128}}),
              HasSubstr("both need the same blocks"));
}

TEST_F(Dual, OutputsOverlapNothingButTheirOwnC) {
  call.gate.out = {address(4), DType::bf16, {24, 64}};
  EXPECT_THAT(refusal(call.up.out, call.gate.out), HasSubstr("overlaps up.out"));
  EXPECT_THAT(refusal(call.up.out, call.out), HasSubstr("overlaps up.out"));
  EXPECT_THAT(refusal(call.up.c, call.gate.out), HasSubstr("overlaps up.c"));
  EXPECT_THAT(refusal(call.gate.out.data, address(2)), HasSubstr("overlaps up.b"));
  call.gate.c = call.gate.out;
  call.up.c = call.out;
  expect_to_reach_the_driver();
}

/// The address of the value that goes with a row and a column of the operand.
const char* place_of(const Input& view, std::int64_t row, std::int64_t column, const Dims& block = {1, 1}) {
  const ops::CheckedView checked("view", view, 0);
  const std::int64_t offset = (checked.size(1) == 1 ? 0 : row / block[0] * checked.stride(1)) +
                              (checked.size(0) == 1 ? 0 : column / block[1] * checked.stride(0));
  return static_cast<const char*>(view.data) + offset * checked.element_bytes;
}

TEST(Split, GivesEachColumnTheValuesThatItHadInTheWhole) {
  Dice dice(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Pairing pairing = dice.one_of({Pairing::stacked, Pairing::interleaved});
    const int block = dice.one_of({1, 2, 32, 128});
    const int n = dice.between(1, 5) * (pairing == Pairing::stacked ? block : 37);
    const Input weights{address(1), DType::e4m3, {2 * n, 300}};
    const Scale scale{{address(2), DType::f32, {(2 * n + block - 1) / block, 3}}, {block, 128}};
    const Branch both{.b = weights.transposed(),
                      .b_scale = scale.transposed(),
                      .c = {address(3), DType::f16, {7, 2 * n}},
                      .bias = {address(4), DType::f32, dice.one_of({Dims{2 * n}, Dims{7, 1}})},
                      .out = {address(5), DType::bf16, {7, 2 * n}}};
    const auto [gate, up] = split(both, pairing);
    const int side = dice.between(0, 1), row = dice.between(0, 6), depth = dice.between(0, 299);
    const int column = dice.between(0, n - 1);
    const int whole = pairing == Pairing::stacked ? side * n + column : 2 * column + side;
    const Branch& half = side == 0 ? gate : up;
    ASSERT_EQ(place_of(half.b, depth, column), place_of(both.b, depth, whole));
    ASSERT_EQ(place_of(half.b_scale.values, depth, column, half.b_scale.block),
              place_of(both.b_scale.values, depth, whole, both.b_scale.block));
    ASSERT_EQ(place_of(half.c, row, column), place_of(both.c, row, whole));
    ASSERT_EQ(place_of(half.bias, row, column), place_of(both.bias, row, whole));
    ASSERT_EQ(place_of(half.out, row, column), place_of(both.out, row, whole));
    const DualGemm call{{address(0), DType::e4m3, {7, 300}}, gate, up, {address(6), DType::bf16, {7, n}}};
    ASSERT_EQ(definition(problem(call)).n, n);
  }
}

TEST(Split, RefusesWhatHasNoTwoHalves) {
  const auto refusal = [](const Branch& both, Pairing pairing = Pairing::stacked) {
    return refusal_of([&] { return split(both, pairing); });
  };
  const Input b{address(1), DType::e4m3, {128, 384}};
  EXPECT_THAT(refusal({.b = {address(1), DType::bf16, {8, 7}}}), HasSubstr("an even number of columns"));
  EXPECT_THAT(refusal({.b = b, .bias = {address(2), DType::f32, {192}}}), HasSubstr("must have size 384"));
  EXPECT_THAT(refusal({.b = b, .b_scale = {{address(2), DType::f32, {1, 3}}, {128, 128}}}),
              HasSubstr("one block lies in both"));
  EXPECT_THAT(refusal({.b = b, .b_scale = {{address(2), DType::f32, {1, 3}}, {128, 0}}}),
              HasSubstr("power of two"));
  EXPECT_THAT(refusal({.b = b}, static_cast<Pairing>(2)), HasSubstr("jitgemm::Pairing"));
}

}  // namespace
}  // namespace jitgemm::testing
