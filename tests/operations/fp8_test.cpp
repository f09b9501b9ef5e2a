// gemm() on fp8, with every kind of scale.
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "operations/skeletons.hpp"
#include "support/large_gemm.hpp"

namespace jitgemm::testing {
namespace {

using Per = Scaling::Per;
using Fp8Gemm = OnEachSkeleton;

/// No size is a whole number of tiles, or of blocks of scales.
const ProductCase kRagged{.m = 75, .n = 200, .k = 300, .dtype = DType::e4m3, .out = DType::f32};

ProductCase with_scales(const Scaling& a_scale, const Scaling& b_scale) {
  ProductCase spec = kRagged;
  spec.a_scale = a_scale;
  spec.b_scale = b_scale;
  return spec;
}

TEST_P(Fp8Gemm, MultipliesEveryValueOfEachTypeExactly) {
  constexpr int kCodes = 256;
  for (const auto& [a_type, b_type] : {std::pair{DType::e4m3, DType::e5m2}, {DType::e5m2, DType::e4m3}}) {
    Tensor a(a_type, {kCodes, 1}, kAlignedRows);
    Tensor b(b_type, {kCodes, 1}, kAlignedRows);
    const Tensor out(DType::f32, {kCodes, kCodes});
    const std::vector<double> left =
        a.fill([type = a_type, code = 0]() mutable { return decode(type, code++); });
    const std::vector<double> right =
        b.fill([type = b_type, code = 0]() mutable { return decode(type, code++); });
    gemm(a.view(), b.view().transposed(), out.view(), {},
         here({.options = {.runtime = &shared_runtime()}}).options);
    const std::vector<double> actual = out.read();
    for (int i = 0; i < kCodes * kCodes; ++i) {
      ASSERT_THAT(actual[i], ::testing::NanSensitiveDoubleEq(left[i / kCodes] * right[i % kCodes]))
          << name_of(a_type) << " " << left[i / kCodes] << " times " << right[i % kCodes];
    }
  }
}

TEST_P(Fp8Gemm, TakesScalesForTheTensorOrForEachLine) {
  ProductCase spec = with_scales(kPerTensor, kPerTensor);
  spec.dtype = DType::e5m2;
  EXPECT_TRUE(is_right_here(spec));
  EXPECT_TRUE(is_right_here(with_scales({Per::line, 1, DType::e8m0}, {Per::line, 1, DType::bf16, kStrided})));
}

TEST_P(Fp8Gemm, TakesEitherShapeOfBlockOnEitherSide) {
  EXPECT_TRUE(is_right_here(with_scales(kLineBlocks, kSquareBlocks)));
  EXPECT_TRUE(is_right_here(with_scales(kLineBlocks, kLineBlocks)));
  ProductCase spec = with_scales(kSquareBlocks, kLineBlocks);
  std::swap(spec.m, spec.n);
  spec.b_dtype = DType::e5m2;
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Fp8Gemm, TakesBlocksOnOneSideOnly) {
  EXPECT_TRUE(is_right_here(with_scales(kPerLine, kSquareBlocks)));
  EXPECT_TRUE(is_right_here(with_scales(kLineBlocks, {})));
}

TEST_P(Fp8Gemm, TakesBlockScalesOfEveryTypeInAnyStrides) {
  EXPECT_TRUE(is_right_here(
      with_scales({Per::block, 1, DType::e8m0, kStrided}, {Per::block, kScaleBlock, DType::bf16, kColumns})));
  EXPECT_TRUE(is_right_here(
      with_scales({Per::block, 1, DType::f16, kReversed}, {Per::block, 32, DType::e8m0, kReversed})));
}

// With three rows the scales of A are square, so only their strides can say which way round they are.
TEST_P(Fp8Gemm, TellsTheLayoutOfScalesFromTheirStrides) {
  for (const int m : {5, 3}) {
    for (const Storage& storage : {kRows, kAlignedColumns}) {
      ProductCase spec = block_scaled({.m = m, .n = 576, .k = 384});
      spec.a_scale.storage = spec.b_scale.storage = storage;
      EXPECT_TRUE(is_right_here(spec));
    }
  }
}

TEST_P(Fp8Gemm, IsRightInEveryLayout) {
  ProductCase spec = block_scaled(kRagged);
  spec.out = DType::f16;
  for (const auto& [a, b, d] :
       {std::array{kAlignedColumns, kAlignedRows, kAlignedColumns}, {kRows, kStrided, kRows}}) {
    spec.a = a;
    spec.b = b;
    spec.d = d;
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Fp8Gemm, HasBatchesAndTheWholeEpilogue) {
  EXPECT_TRUE(
      is_right_here(block_scaled({.m = 70,
                                  .n = 136,
                                  .k = 144,
                                  .batch = 3,
                                  .terms = {.alpha = -2, .beta = 0.5, .c = kRows, .bias = Along::columns},
                                  .activation = Activation::gelu})));
}

TEST_P(Fp8Gemm, IsRightAtEveryNumberOfBlocksOfDepth) {
  const bool is_small = on_emulator();
  for (int blocks = 0; blocks <= 12; ++blocks) {
    ProductCase spec = block_scaled({.m = 4, .n = is_small ? 136 : 7168, .k = blocks * kScaleBlock});
    spec.options.specialize = Sizes{.n = true, .k = !is_small};
    const ProductTrial trial(here(spec), Data::integers);
    trial.run();
    EXPECT_TRUE(trial.verify());
  }
}

TEST_P(Fp8Gemm, ReadsNoBlockScaleWhenKIsZero) {
  EXPECT_TRUE(is_right_here(block_scaled({.m = 20, .n = 24, .k = 0, .terms = {.bias = Along::columns}})));
}

TEST_P(Fp8Gemm, TakesViewsOfWiderBuffers) {
  const int size = on_emulator() ? 128 : 512;
  for (const auto operand : {&ProductCase::a, &ProductCase::b, &ProductCase::d}) {
    ProductCase spec = block_scaled({.m = size, .n = size, .k = size, .batch = 2, .shares_b = true});
    (spec.*operand).padding = size;
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Fp8Gemm, CanLeaveTheWholeSumToTheTensorCores) {
  ProductCase spec = with_scales(kPerLine, kPerLine);
  spec.k = 1000;
  const auto source = [&] {
    return ProductTrial(here(spec), Data::integers).plan().kernels().back().source();
  };
  const auto promotes_nothing = ::testing::HasSubstr("kPieceColumns = 0,");
  EXPECT_THAT(source(), ::testing::Not(promotes_nothing));
  spec.options.fast_accumulation = true;
  EXPECT_THAT(source(), promotes_nothing);
  EXPECT_TRUE(is_right_here(spec));
}

/// The largest relative error in a product of positive numbers, whose errors all point the same way.
double error_of_positive_product(std::int64_t size, std::int64_t k, const std::function<double()>& next,
                                 Options options, bool has_scales = false) {
  Tensor a(DType::e4m3, {size, k});
  Tensor b(DType::e4m3, {size, k});
  const Tensor out(DType::f32, {size, size});
  const std::vector<double> left = a.fill(next);
  const std::vector<double> right = b.fill(next);
  options.runtime = &shared_runtime();
  options.specialize = Sizes{};
  Gemm product{a.view(), b.view().transposed(), out.view()};
  Tensor ones(DType::f32, {size, k / 128});
  ones.fill([] { return 1; });
  if (has_scales) {
    product.a_scale = {ones.view(), {1, 128}};
    product.b_scale = product.a_scale.transposed();
  }
  gemm(product, {}, options);
  const std::vector<double> actual = out.read();
  double worst = 0;
  for (std::int64_t i = 0; i < size * size; ++i) {
    const double* row = &left[i / size * k];
    const double error =
        std::abs(actual[i] / std::inner_product(row, row + k, &right[i % size * k], 0.0) - 1);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

TEST_P(Fp8Gemm, StaysAccurateHoweverDeepTheSum) {
  Options options = here({}).options;
  const auto one = [] { return 1; };
  const int size = on_emulator() ? 16 : 128;
  EXPECT_EQ(error_of_positive_product(size, 32768, one, options, /*has_scales=*/true), 0);
  options.batch_invariant = true;  // Splitting K would shorten the sums, and so hide a missing promotion.
  EXPECT_EQ(error_of_positive_product(size, 32768, one, options), 0);

  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto positive = [&] { return std::uniform_real_distribution()(random); };
  const double shallow = error_of_positive_product(16, 512, positive, options);
  EXPECT_LT(shallow, 0x1p-7);
  constexpr double kF32Error = 0x1p-18;
  for (const int k : {4096, 32768})
    EXPECT_LE(error_of_positive_product(16, k, positive, options), 1.25 * shallow + kF32Error) << k;
}

TEST_P(Fp8Gemm, WritesFp8WithItsScales) {
  ProductCase spec = block_scaled(kRagged);
  spec.out = DType::e4m3;
  spec.out_scale = OutputScaling{.storage = kAlignedColumns};
  spec.terms.bias = Along::columns;
  EXPECT_TRUE(is_right_here(spec));
  EXPECT_TRUE(is_right_here({.m = 3,
                             .n = 261,
                             .k = 64,
                             .batch = 2,
                             .out = DType::e5m2,
                             .d = kRows,
                             .out_scale = OutputScaling{.dtype = DType::e8m0}}));
}

TEST_P(Fp8Gemm, GivesABlockOfZerosTheScaleOfTheFloor) {
  EXPECT_TRUE(is_right_here({.k = 64,
                             .out = DType::e4m3,
                             .out_scale = OutputScaling{.power_of_two = true, .floor = 3},
                             .terms = {.alpha = 0}}));
}

TEST_P(Fp8Gemm, SaturatesAnOutputWithoutScales) {
  EXPECT_TRUE(is_right_here({.n = 80, .dtype = DType::e4m3, .out = DType::e4m3, .terms = {.alpha = 16}}));
}

TEST_P(Fp8Gemm, SharesItsBlockScalesWithInt8) {
  ProductCase spec = block_scaled(kRagged);
  spec.dtype = DType::i8;
  EXPECT_TRUE(is_right_here(spec));
}

INSTANTIATE_TEST_SUITE_P(, Fp8Gemm, kSkeletons, name_from_skeleton);

TEST(Fp8Simt, TakesBlockScalesAndMixedTypes) {
  ProductCase spec = block_scaled(kRagged);
  spec.b_dtype = DType::e5m2;
  spec.options.engine = Engine::simt;
  EXPECT_TRUE(is_right(spec));
}

using LargeFp8 = OnGpu;

TEST_F(LargeFp8, IsRightAtManyRowCounts) {
  LargeGemm product({.m = 4000, .n = 4104, .k = 4144, .dtype = DType::e4m3});
  for (int m = 1; m <= 4000; m += 1 + m) {
    product.run({}, m);
    EXPECT_TRUE(product.verify());
  }
}

TEST_F(LargeFp8, IsRightWithBlockScalesWhenTheGpuIsFull) {
  EXPECT_TRUE(is_right(block_scaled({.m = 2100, .n = 2112, .k = 400})));
}

}  // namespace
}  // namespace jitgemm::testing
