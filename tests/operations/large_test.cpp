// Sizes at which a GPU is full, indices are wide, and the cost model makes its real choices.
#include "operations/fixtures.hpp"
#include "support/large_gemm.hpp"

namespace jitgemm::testing {
namespace {

::testing::AssertionResult is_exact(const LargeGemm::Shape& shape, const Options& options = {}) {
  LargeGemm product(shape);
  product.run(options);
  return product.verify();
}

TEST(BatchedGemm, TakesMoreMatricesThanAGridHasRows) {
  // The emulator spends least on a tile of this kernel.
  const Options options{.config = on_emulator() ? "mma-16x16x1-t4" : ""};
  EXPECT_TRUE(is_exact({.m = 2, .n = 8, .k = 8, .batch = 65537, .dtype = DType::f16}, options));
}

using Large = OnGpu;

TEST_F(Large, BatchesOfUnalignedMatricesAreRight) {
  for (const Engine engine : {Engine::automatic, Engine::simt}) {
    EXPECT_TRUE(is_exact({.m = 3, .n = 5, .k = 7, .batch = 200'003}, {.engine = engine}));
  }
  EXPECT_TRUE(is_exact({.m = 197, .n = 197, .k = 64, .batch = 300}));
}

TEST_F(Large, OddSizesAreRight) {
  EXPECT_TRUE(is_exact({.m = 1, .n = 5120, .k = 10001}));
  EXPECT_TRUE(is_exact({.m = 4097, .n = 4099, .k = 4101}));
}

TEST_F(Large, ViewsOfWiderBuffersAreRight) {
  for (const auto operand : {&GemmCase::a, &GemmCase::b, &GemmCase::d}) {
    for (const Storage::Order order : {Storage::Order::rows, Storage::Order::columns}) {
      GemmCase spec{.m = 512, .n = 512, .k = 512};
      spec.*operand = {order, 512};
      const GemmTrial trial(spec, Data::integers);
      trial.run();
      EXPECT_TRUE(trial.verify());
    }
  }
  const Storage wide{Storage::Order::rows, 512};
  EXPECT_TRUE(is_correct({.m = 512, .n = 512, .k = 512, .b = wide, .batch = {2}, .b_batch = Dims{1}}));
}

TEST_F(Large, OutputsOfOverTwoBillionElementsAreRight) {
  for (const LargeGemm::Shape& shape : {LargeGemm::Shape{.m = 8192, .n = 8192, .k = 16, .batch = 34},
                                        {.m = 65537, .n = 32768, .k = 16, .dtype = DType::f16},
                                        {.m = 65537, .n = 32769, .k = 16, .dtype = DType::f16}}) {
    LargeGemm product(shape);
    // The rows in which the offset in bytes reaches 2^31 and 2^32, and that in elements 2^31.
    const std::int64_t middle = (std::int64_t{1} << 31) / shape.n;
    const std::int64_t last = shape.batch * shape.m - 1;
    for (const Engine engine : {Engine::automatic, Engine::mma}) {
      if (engine == Engine::mma && shape.batch > 1) continue;  // Not every GPU's tensor cores take bf16.
      product.run({.engine = engine});
      EXPECT_TRUE(product.verify(
          {0, middle / 2 - 1, middle / 2, middle / 2 + 1, middle - 1, middle, last - 1, last}));
    }
  }
}

class LargeWeights : public ::testing::TestWithParam<std::tuple<LargeGemm::Shape, Engine>> {
  void SetUp() override {
    if (on_emulator()) GTEST_SKIP() << "needs a GPU";
  }
};

TEST_P(LargeWeights, AreRightAtManyRowCounts) {
  const auto [shape, engine] = GetParam();
  LargeGemm product(shape);
  for (std::int64_t m = 1; m <= shape.m; m += 1 + m / 4) {
    product.run({.engine = engine}, m);
    EXPECT_TRUE(product.verify());
  }
}

std::string name_from_weights(const ::testing::TestParamInfo<LargeWeights::ParamType>& info) {
  return std::array{"square", "deep", "mma"}.at(info.index);
}

INSTANTIATE_TEST_SUITE_P(
    , LargeWeights,
    ::testing::Values(std::tuple{LargeGemm::Shape{.m = 6000, .n = 4104, .k = 4136}, Engine::automatic},
                      std::tuple{LargeGemm::Shape{.m = 6000, .n = 520, .k = 14344}, Engine::automatic},
                      std::tuple{LargeGemm::Shape{.m = 6000, .n = 2056, .k = 2088, .dtype = DType::f16},
                                 Engine::mma}),
    name_from_weights);

TEST_F(Large, ProductsOfEveryTypeAreRight) {
  for (const Engine engine : {Engine::automatic, Engine::mma}) {
    if (engine == Engine::mma && backend_target().capability() < 80) continue;
    EXPECT_TRUE(is_exact({.m = 2999, .n = 3001, .k = 2003}, {.engine = engine}));
    EXPECT_TRUE(is_exact({.m = 2999, .n = 3004, .k = 2000, .dtype = DType::i8, .out = DType::i32},
                         {.engine = engine}));
    for (const Math math : {Math::exact, Math::tf32, Math::tf32x3}) {
      if (engine == Engine::mma && math == Math::exact) continue;
      EXPECT_TRUE(is_exact({.m = 2999, .n = 3004, .k = 2004, .dtype = DType::f32, .out = DType::f32},
                           {.math = math, .engine = engine}));
    }
  }
}

TEST_F(Large, PortableKernelsAreRightInEveryLayoutWithAnEpilogue) {
  for (const auto& [a, b] :
       {std::pair{kAlignedRows, kAlignedRows}, {kAlignedColumns, kAlignedColumns}, {kColumns, kRows}}) {
    const GemmTrial trial({.m = 1301,
                           .n = 1703,
                           .k = 203,
                           .dtype = DType::f16,
                           .a = a,
                           .b = b,
                           .alpha = 0.25,
                           .c = kRows,
                           .bias = Along::columns,
                           .activation = Activation::relu,
                           .options = {.engine = Engine::mma}},
                          Data::normal);
    trial.run();
    EXPECT_TRUE(trial.verify());
  }
}

}  // namespace
}  // namespace jitgemm::testing
