// dual_gemm(): its functions, its ways of holding the weights, and everything that goes with each product.
#include <gmock/gmock.h>

#include "operations/contract.hpp"
#include "operations/skeletons.hpp"
#include "support/large_dual.hpp"

namespace jitgemm::testing {
namespace {

using Dual = OnEachSkeleton;

/// The output is f32, so that rounding hides no error in the function.
const ProductCase kSwiglu{
    .m = 75, .n = 136, .k = 104, .out = DType::f32, .activation = Activation::silu, .dual = DualCase{}};

TEST_P(Dual, CombinesWithEachActivation) {
  ProductCase spec = kSwiglu;
  for (const Activation activation : {Activation::none, Activation::relu, Activation::relu6, Activation::gelu,
                                      Activation::gelu_tanh, Activation::silu}) {
    spec.activation = activation;
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Dual, Clamps) {
  ProductCase spec = kSwiglu;
  for (const Clamp& clamp : {Clamp{}, Clamp{.limit = 3, .alpha = 0.5, .beta = -2}}) {
    spec.dual = DualCase{.clamp = clamp};
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Dual, GivesZeroForAHugeNegativeGate) {
  ProductCase spec = kSwiglu;
  spec.terms.alpha = 0x1p40;
  EXPECT_TRUE(is_right_here(spec));

  // The reference's bound grows with the gate. But of integers each gate is 0 or huge, so relu has the same
  // zeros.
  const auto zeros_with = [&](Activation activation) {
    spec.activation = activation;
    const ProductTrial trial(here(spec), Data::integers);
    trial.run();
    std::vector<bool> is_zero;
    for (const double value : trial.out().read()) is_zero.push_back(value == 0);
    return is_zero;
  };
  const std::vector<bool> zeros = zeros_with(Activation::silu);
  EXPECT_TRUE(zeros == zeros_with(Activation::relu));
  EXPECT_GT(std::ranges::count(zeros, true), std::ssize(zeros) / 3);
}

TEST_P(Dual, HasTermsAndAStoreForEachProduct) {
  EXPECT_TRUE(is_right_here(
      {.m = 70,
       .n = 136,
       .k = 72,
       .batch = 3,
       .dtype = DType::f16,
       .out = DType::f16,
       .terms = {.alpha = 0.25, .beta = -2, .c = kAlignedRows, .bias = Along::rows, .stored = DType::f16},
       .activation = Activation::relu,
       .dual = DualCase{
           .up = {.alpha = -2, .beta = 4, .c = kColumns, .bias = Along::columns, .stored = DType::f32}}}));
}

TEST_P(Dual, StoresOneProductAloneAndNeverReadsCWhenBetaIsZero) {
  EXPECT_TRUE(is_right_here({.m = 17,
                             .n = 33,
                             .k = 65,
                             .a = kRows,
                             .d = kRows,
                             .terms = {.beta = 0, .c = kRows},
                             .activation = Activation::gelu_tanh,
                             .dual = DualCase{.up_b = kColumns, .up = {.stored = DType::bf16}}}));
}

// The factors give each product more bits than bf16 has, even for integers.
TEST_P(Dual, CanRoundTheProductsFirst) {
  EXPECT_TRUE(
      is_right_here({.terms = {.alpha = 129},
                     .dual = DualCase{.up = {.alpha = 67, .stored = DType::f16}, .round_products = true}}));
}

TEST_P(Dual, TakesALayoutForEachB) {
  ProductCase spec = kSwiglu;
  for (const auto& [gate, up] : {std::pair{kAlignedRows, kAlignedColumns}, {kAlignedRows, kAlignedRows}}) {
    spec.b = gate;
    spec.dual = DualCase{.up_b = up};
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Dual, TakesOneColumnForAllOfUp) {
  ProductCase spec = kSwiglu;
  spec.batch = 2;
  spec.shares_a = true;
  spec.dual = DualCase{.up_is_one_column = true};
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Dual, TakesStackedOrInterleavedWeights) {
  ProductCase spec = kSwiglu;
  spec.terms.bias = Along::columns;
  for (const Pairing pairing : {Pairing::stacked, Pairing::interleaved}) {
    spec.dual = DualCase{.pairing = pairing};
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Dual, TakesBlockScaledFp8) {
  ProductCase spec = block_scaled(kSwiglu);
  spec.k = 300;
  EXPECT_TRUE(is_right_here(spec));
  spec.dual = DualCase{.pairing = Pairing::interleaved};
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Dual, WritesFp8WithItsScales) {
  if (!can_quantize_dual_products()) GTEST_SKIP() << "needs more shared memory";
  EXPECT_TRUE(is_right_here(block_scaled({.m = 70,
                                          .n = 256,
                                          .k = 256,
                                          .out = DType::e4m3,
                                          .out_scale = OutputScaling{.storage = kAlignedColumns},
                                          .activation = Activation::silu,
                                          .dual = DualCase{.pairing = Pairing::stacked}})));
}

INSTANTIATE_TEST_SUITE_P(, Dual, kSkeletons, name_from_skeleton);

TEST(DualGemm, CombinesTheAddendsWhenKIsZero) {
  EXPECT_TRUE(is_right({.m = 5,
                        .n = 24,
                        .k = 0,
                        .terms = {.beta = 2, .c = kRows},
                        .activation = Activation::silu,
                        .dual = DualCase{.up = {.beta = -1, .c = kRows}}}));
}

TEST(DualGemm, SaysWhySm75CannotQuantiseItsOutput) {
  const Problem posed =
      Problem::parse(R"({"op": "dual_gemm", "m": 64, "n": 256, "k": 256, "out": "e4m3", "out_scale": true})");
  EXPECT_THAT(error_of(ErrorCode::unsupported, [&] { (void)plan(posed, Target::parse("t4")); }),
              HasSubstr("shared memory"));
}

TEST(DualGemm, TakesF32AndInt8) {
  ProductCase spec = kSwiglu;
  spec.dtype = DType::f32;
  EXPECT_TRUE(is_right(spec));
  spec.dtype = DType::i8;
  spec.a_scale = spec.b_scale = kPerLine;
  EXPECT_TRUE(is_right(spec));
}

TEST(DualGemm, DoesNothingForAnEmptyOutput) {
  EXPECT_TRUE(is_right({.m = 0, .dual = DualCase{}}));
  EXPECT_TRUE(is_right({.n = 0, .dual = DualCase{}}));
}

TEST(DualGemm, LoadsNoTransposedWeightsForAClustersEmptyTile) {
  if (backend_target().capability() != 90) GTEST_SKIP() << "needs sm_90a";
  for (const int n : {128, 136, 320}) {
    EXPECT_TRUE(
        is_right({.n = n, .b = kAlignedRows, .dual = DualCase{}, .options = pinned("wgmma-64x256x1-c1x2")}));
  }
}

class DualSplit : public ::testing::TestWithParam<const char*> {};

TEST_P(DualSplit, CombinesOnlyWholeSumsAndGivesTheSameBitsEachTime) {
  const Options options = pinned(GetParam());
  if (options.config.starts_with("wgmma") && backend_target().capability() != 90)
    GTEST_SKIP() << "needs sm_90a";
  const ProductTrial trial({.m = 27,
                            .n = 32,
                            .k = 3000,
                            .dtype = DType::f16,
                            .out = DType::f32,
                            .terms = {.c = kRows, .stored = DType::f32},
                            .activation = Activation::silu,
                            .dual = DualCase{.up = {.bias = Along::columns}},
                            .options = options},
                           Data::normal);
  EXPECT_THAT(trial.plan().describe(), ::testing::ContainsRegex("(split|along) K"));
  expect_the_same_bits_each_time(trial);
}

INSTANTIATE_TEST_SUITE_P(, DualSplit,
                         ::testing::Values("wgmma-64x64x1-k2", "wgmma-64x64x1-share", "mma-32x64x1-share"),
                         name_from_config);

struct Mode {
  const char* name;
  void (*set)(LargeDual&);
};

constexpr std::array kModes{
    Mode{"plain", [](LargeDual& /*spec*/) {}},
    Mode{"with_addends_and_stores",
         [](LargeDual& spec) { spec.adds = spec.stores_products = spec.round_products = true; }},
    Mode{"with_two_layouts", [](LargeDual& spec) { spec.up_is_row_major = true; }},
    Mode{"with_one_column", [](LargeDual& spec) { spec.up_is_one_column = true; }},
    Mode{"fp8", [](LargeDual& spec) { spec.dtype = DType::e4m3; }},
    Mode{"portable",
         [](LargeDual& spec) {
           spec.dtype = DType::f16;
           spec.options.engine = Engine::mma;
         }},
};

class DualExactly : public ::testing::TestWithParam<Mode> {
 protected:
  static ::testing::AssertionResult is_exact_in_mode(LargeDual spec) {
    GetParam().set(spec);
    return is_exact(spec);
  }
};

TEST_P(DualExactly, MultipliesOneLargeProblem) {
  if (on_emulator()) GTEST_SKIP() << "needs a GPU";
  EXPECT_TRUE(is_exact_in_mode({.m = 4096, .n = 4096, .k = 8192}));
}

TEST_P(DualExactly, MultipliesABatch) {
  EXPECT_TRUE(is_exact_in_mode(on_emulator() ? LargeDual{.m = 65, .n = 72, .k = 64, .batch = 2}
                                             : LargeDual{.m = 321, .n = 256, .k = 512, .batch = 37}));
}

INSTANTIATE_TEST_SUITE_P(, DualExactly, ::testing::ValuesIn(kModes),
                         [](const auto& mode) { return mode.param.name; });

using LargeDualGemm = OnGpu;

TEST_F(LargeDualGemm, SplitsADeepSumExactly) {
  const char* config =
      backend_target().capability() == 90 ? "wgmma-128x256x1-p2x1-share" : "mma-64x128x1-p2x2-share";
  EXPECT_TRUE(is_exact({.m = 4096,
                        .n = 4096,
                        .k = 8192,
                        .dtype = DType::f16,
                        .adds = true,
                        .stores_products = true,
                        .options = {.config = config}}));
}

TEST_F(LargeDualGemm, WritesOverTwoBillionElements) {
  constexpr std::int64_t kRowCount = 131072, kColumnCount = 17408;
  // The rows in which the offset in bytes reaches 2^31 and 2^32.
  constexpr std::int64_t kMiddle = (std::int64_t{1} << 31) / kColumnCount;
  EXPECT_TRUE(
      is_exact({.m = kRowCount,
                .n = kColumnCount,
                .k = 128,
                .sampled_rows = {0, kMiddle / 2, kMiddle / 2 + 1, kMiddle, kMiddle + 1, kRowCount - 1}}));
}

}  // namespace
}  // namespace jitgemm::testing
