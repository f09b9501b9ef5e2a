// gemm() as users call it: the library chooses the kernels.
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include <jitgemm/jitgemm.hpp>

#include "operations/fixtures.hpp"

namespace jitgemm::testing {
namespace {

TEST(Gemm, TakesThreeViews) {
  const GemmTrial trial({.m = 40, .n = 72, .k = 24, .b = kRows}, Data::integers);
  const Gemm& given = trial.operation();
  gemm({given.a.data, DType::bf16, {40, 24}}, {given.b.data, DType::bf16, {24, 72}},
       {given.out.data, DType::bf16, {40, 72}}, {}, trial.options());
  EXPECT_TRUE(trial.verify());
}

class GemmTypes : public ::testing::TestWithParam<std::tuple<DType, DType>> {};

TEST_P(GemmTypes, AreRightInEveryLayout) {
  const auto [dtype, out] = GetParam();
  for (const Storage& a : {kAlignedRows, kAlignedColumns}) {
    for (const Storage& b : {kAlignedRows, kAlignedColumns}) {
      EXPECT_TRUE(is_correct({.m = 131, .n = 152, .k = 139, .dtype = dtype, .out = out, .a = a, .b = b}));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GemmTypes,
                         ::testing::Combine(::testing::Values(DType::bf16, DType::f16),
                                            ::testing::Values(DType::bf16, DType::f16, DType::f32)),
                         [](const auto& types) {
                           return std::string(name_of(std::get<0>(types.param))) + "_to_" +
                                  std::string(name_of(std::get<1>(types.param)));
                         });

TEST(Gemm, AppliesEachActivationAfterAlphaBetaAndBias) {
  for (const Activation activation :
       {Activation::relu, Activation::relu6, Activation::gelu, Activation::gelu_tanh, Activation::silu}) {
    // f32 output, so that rounding hides no error in the function.
    EXPECT_TRUE(is_correct({.m = 75,
                            .n = 136,
                            .k = 40,
                            .out = DType::f32,
                            .alpha = 0.25,
                            .beta = -0.5,
                            .c = kRows,
                            .bias = Along::columns,
                            .activation = activation}));
  }
}

TEST(Gemm, ActivationsPassNanOn) {
  for (const Activation activation : {Activation::relu, Activation::relu6, Activation::silu}) {
    const GemmTrial trial({.m = 75,
                           .n = 136,
                           .k = 40,
                           .out = DType::f32,
                           .alpha = std::numeric_limits<float>::quiet_NaN(),
                           .c_is_out = true,
                           .bias = Along::columns,
                           .activation = activation},
                          Data::normal);
    trial.run();
    EXPECT_TRUE(std::ranges::all_of(trial.out().read(), [](double value) { return std::isnan(value); }));
  }
}

TEST(Gemm, AddsBiasAlongEitherAxis) {
  for (const Along bias : {Along::rows, Along::columns}) {
    EXPECT_TRUE(
        is_correct({.m = 70, .n = 70, .k = 32, .dtype = DType::f16, .out = DType::f16, .bias = bias}));
  }
}

TEST(Gemm, ReadsAlphaAndBetaFromTheDevice) {
  for (const float beta : {3.0F, 0.0F}) {
    EXPECT_TRUE(is_correct(
        {.m = 33, .n = 72, .k = 128, .alpha = -2, .beta = beta, .factors_on_device = true, .c = kRows}));
  }
}

TEST(Gemm, NeverReadsCWhenBetaIsZeroAndAddsInPlaceOtherwise) {
  for (const auto [m, n, k] : {std::array{40, 72, 128}, {33, 65, 128}, {1, 128, 16384}}) {
    EXPECT_TRUE(is_correct({.m = m, .n = n, .k = k, .alpha = 2, .beta = 0, .c = kRows}));
    EXPECT_TRUE(is_correct({.m = m, .n = n, .k = k, .alpha = 2, .beta = 1, .c_is_out = true}));
  }
}

TEST(Gemm, GivesTheEpilogueOfZeroWhenKIsZero) {
  EXPECT_TRUE(is_correct({.m = 8, .n = 8, .k = 0}));
  EXPECT_TRUE(is_correct({.m = 2, .n = 3, .k = 0, .batch = {3}}));
  EXPECT_TRUE(is_correct({.m = 2, .n = 3, .k = 0, .batch = {3}, .beta = 2, .c = kRows}));
}

TEST(Gemm, IsRightAtOddSizes) {
  for (const auto [m, n, k] :
       {std::array{1, 1, 1}, {17, 33, 65}, {129, 257, 1000}, {1, 70, 1001}, {70, 1, 33}}) {
    EXPECT_TRUE(is_correct({.m = m, .n = n, .k = k}));
  }
}

TEST(Gemm, NeverReusesAnAlignedKernelForUnalignedOperands) {
  const GemmCase aligned{.dtype = DType::f16, .out = DType::f16};
  EXPECT_TRUE(is_correct(aligned));
  for (const auto operand : {&GemmCase::a, &GemmCase::b, &GemmCase::d}) {
    for (const auto fault : {&Storage::offset, &Storage::padding}) {
      GemmCase unaligned = aligned;
      unaligned.*operand.*fault = 1;
      EXPECT_TRUE(is_correct(unaligned));
    }
  }
}

TEST(Gemm, FollowsAnyStrides) {
  for (const auto operand : {&GemmCase::a, &GemmCase::b, &GemmCase::d}) {
    for (const Storage& storage :
         {Storage{Storage::Order::rows, 96}, Storage{Storage::Order::columns, 96}, kStrided, kReversed}) {
      GemmCase spec{.m = 96, .n = 96, .k = 96};
      spec.*operand = storage;
      EXPECT_TRUE(is_correct(spec));
    }
  }
}

TEST(Gemm, MultipliesInt8Exactly) {
  EXPECT_TRUE(is_correct({.m = 70, .n = 200, .k = 400, .dtype = DType::i8, .out = DType::i32}));
  EXPECT_TRUE(is_correct(
      {.m = 33, .n = 47, .k = 131, .dtype = DType::i8, .out = DType::i32, .a = kColumns, .b = kRows}));
  EXPECT_TRUE(is_correct({.m = 70,
                          .n = 200,
                          .k = 400,
                          .dtype = DType::i8,
                          .bias = Along::columns,
                          .a_scale = true,
                          .b_scale = true}));
}

class GemmF32 : public ::testing::TestWithParam<Math> {};

TEST_P(GemmF32, HasTheAccuracyOfItsMath) {
  GemmCase spec{
      .m = 70, .n = 136, .k = 300, .dtype = DType::f32, .out = DType::f32, .options = {.math = GetParam()}};
  EXPECT_TRUE(is_correct(spec));
  spec.k = 131;
  spec.a = kColumns;
  spec.b = kRows;
  EXPECT_TRUE(is_correct(spec));
}

std::string name_from_math(const ::testing::TestParamInfo<Math>& info) {
  return std::array{"exact", "tf32", "tf32x3"}.at(info.index);
}

INSTANTIATE_TEST_SUITE_P(, GemmF32, ::testing::Values(Math::exact, Math::tf32, Math::tf32x3), name_from_math);

TEST(BatchedGemm, IsRightForAlignedAndUnalignedMatrices) {
  EXPECT_TRUE(is_correct({.m = 70, .n = 72, .k = 40, .batch = {5}, .c = kRows, .bias = Along::columns}));
  EXPECT_TRUE(is_correct({.m = 37, .n = 37, .k = 37, .b = kRows, .batch = {2, 3}}));
}

TEST(BatchedGemm, SharesEitherOperand) {
  for (const int k : {40, 41}) {
    EXPECT_TRUE(is_correct({.m = 24, .n = 72, .k = k, .batch = {5}, .a_batch = Dims{}}));
    EXPECT_TRUE(is_correct({.m = 24, .n = 72, .k = k, .batch = {5}, .b_batch = Dims{1}}));
    EXPECT_TRUE(
        is_correct({.m = 24, .n = 72, .k = k, .batch = {5}, .b_batch = Dims{1}, .bias = Along::rows}));
  }
}

TEST(BatchedGemm, BroadcastsKeysOverAGroupOfQueryHeads) {
  // [sequence, key head, query head of the group, token, feature]
  for (const Storage& queries : {kRows, kAlignedColumns}) {
    for (const int tokens : {1, 9}) {
      EXPECT_TRUE(is_correct(
          {.m = tokens, .n = 48, .k = 32, .a = queries, .batch = {2, 3, 4}, .b_batch = Dims{2, 3, 1}}));
    }
  }
}

TEST(BatchedGemm, TakesFourAxesThatCannotBeMerged) {
  for (const int k : {16, 17}) {
    EXPECT_TRUE(is_correct({.m = 8,
                            .n = 16,
                            .k = k,
                            .batch = {2, 3, 2, 3},
                            .a_batch = Dims{2, 1, 2, 1},
                            .b_batch = Dims{1, 3, 1, 3}}));
  }
}

TEST(Gemm, SharesAMatrixWhoseBatchStrideIsZero) {
  const GemmTrial trial({.batch = {2}, .b_batch = Dims{1}}, Data::integers);
  Gemm call = trial.operation();
  call.b.shape[0] = 2;
  call.b.strides[0] = 0;
  gemm(call, {}, trial.options());
  EXPECT_TRUE(trial.verify());
}

}  // namespace
}  // namespace jitgemm::testing
