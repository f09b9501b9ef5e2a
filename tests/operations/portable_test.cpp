// The portable skeleton, forced onto whichever GPU the backend is.
#include <gtest/gtest.h>

#include <jitgemm/jitgemm.hpp>

#include "operations/fixtures.hpp"

namespace jitgemm::testing {
namespace {

class PortableSchedule : public ::testing::TestWithParam<const char*> {};

TEST_P(PortableSchedule, IsRightWithRaggedEdges) {
  EXPECT_TRUE(is_correct(
      {.m = 141, .n = 168, .k = 200, .dtype = DType::f16, .batch = {2}, .options = pinned(GetParam())}));
}

INSTANTIATE_TEST_SUITE_P(, PortableSchedule,
                         ::testing::Values("mma-128x128x1-p2x2", "mma-64x64x1-s2-p2x2",
                                           "mma-16x64x1-p1x4-swap", "mma-32x32x1-t4", "simt-64x128x1-p2x2",
                                           "simt-16x16x1-t4"),
                         name_from_config);

struct Multiplication {
  const char* name;
  const char* config;
  DType dtype;
  Math math = Math::exact;
  int least_capability = 70;
};

class PortableMultiplier : public ::testing::TestWithParam<Multiplication> {};

TEST_P(PortableMultiplier, ReadsEveryLayoutAndAlignment) {
  const Multiplication& kind = GetParam();
  if (backend_target().capability() < kind.least_capability)
    GTEST_SKIP() << "needs sm_" << kind.least_capability;
  GemmCase spec{
      .m = 75, .n = 67, .k = 141, .dtype = kind.dtype, .out = DType::f32, .options = pinned(kind.config)};
  spec.options.math = kind.math;
  for (const auto& [a, b] :
       {std::pair{kAlignedRows, kColumns}, {kAlignedColumns, kAlignedRows}, {kColumns, kStrided}}) {
    spec.a = a;
    spec.b = b;
    EXPECT_TRUE(is_correct(spec));
  }
}

constexpr std::array kMultiplications{
    Multiplication{"mma_f16", "mma-64x64x1-p2x2", DType::f16},
    Multiplication{"mma_bf16", "mma-64x64x1-p2x2", DType::bf16, Math::exact, 80},
    Multiplication{"mma_i8", "mma-64x64x1-p2x2", DType::i8, Math::exact, 75},
    Multiplication{"mma_tf32", "mma-64x64x1-p2x2", DType::f32, Math::tf32, 80},
    Multiplication{"mma_tf32x3", "mma-64x64x1-p2x2", DType::f32, Math::tf32x3, 80},
    Multiplication{"simt_f32", "simt-64x64x1-p2x2", DType::f32},
    Multiplication{"simt_bf16", "simt-64x64x1-p2x2", DType::bf16},
    Multiplication{"simt_i8", "simt-64x64x1-p2x2", DType::i8},
};

INSTANTIATE_TEST_SUITE_P(, PortableMultiplier, ::testing::ValuesIn(kMultiplications),
                         [](const auto& kind) { return kind.param.name; });

TEST(Portable, SharesTilesBetweenBlocksAndBetweenTeams) {
  for (const char* config : {"mma-32x64x1-p2x2-share", "simt-32x32x1-t4-share"}) {
    const GemmCase spec{.m = 27, .n = 296, .k = 2056, .dtype = DType::f16, .options = pinned(config)};
    EXPECT_TRUE(shares_tiles(GemmTrial(spec, Data::integers))) << config;
    EXPECT_TRUE(is_correct(spec));
  }
}

TEST(Portable, CanPackAwkwardOperandsFirst) {
  EXPECT_TRUE(is_correct({.m = 75,
                          .n = 67,
                          .k = 141,
                          .dtype = DType::f16,
                          .b = kRows,
                          .options = pinned("mma-64x64x1-p2x2-pack")}));
}

TEST(Portable, ReadsALoneLineOfAnyLength) {
  Options options = pinned("mma-32x32x1");
  options.specialize = Sizes{};
  EXPECT_TRUE(is_correct({.m = 1, .n = 1, .k = 67, .dtype = DType::f16, .options = options}));
  EXPECT_TRUE(is_correct({.m = 35,
                          .n = 35,
                          .k = 1,
                          .dtype = DType::f16,
                          .a = {Storage::Order::columns, 2},
                          .b = {Storage::Order::rows, 2},
                          .options = options}));
}

/// MNN's batched variants: docs/porting.md says what each of the 30 maps to. Its two tensor-core instructions
/// are what the mma engine uses on sm_70 and on sm_75, so those run when the backend is such a GPU.
using MnnVariant = std::tuple<Engine, std::pair<DType, DType>, bool, bool>;
class MnnBatched : public ::testing::TestWithParam<MnnVariant> {};

TEST_P(MnnBatched, IsOneCall) {
  const auto [engine, types, b_is_row_major, out_is_aligned] = GetParam();
  GemmCase spec{.m = 33,
                .n = out_is_aligned ? 72 : 71,
                .k = 48,
                .dtype = types.first,
                .out = types.second,
                .b = b_is_row_major ? kAlignedRows : kColumns,
                .batch = {3},
                .alpha = 2,
                .bias = Along::columns,
                .options = {.engine = engine}};
  if (engine == Engine::mma && spec.dtype == DType::f32) {
    const bool has_tf32 = backend_target().capability() >= 80;
    spec.options = {.math = has_tf32 ? Math::tf32 : Math::exact,
                    .engine = has_tf32 ? Engine::mma : Engine::simt};
  }
  EXPECT_TRUE(is_correct(spec));
}

std::string name_from_variant(const ::testing::TestParamInfo<MnnVariant>& info) {
  const auto [engine, types, b_is_row_major, out_is_aligned] = info.param;
  return std::string(name_of(types.first)) + "_" + std::string(name_of(types.second)) +
         (out_is_aligned ? "_AlignTensor" : "_AlignCuda") + (b_is_row_major ? "_Row" : "_Column");
}

const auto kMnnTypes = ::testing::Values(std::pair{DType::f16, DType::f16}, std::pair{DType::f16, DType::f32},
                                         std::pair{DType::f32, DType::f32});

INSTANTIATE_TEST_SUITE_P(Cuda, MnnBatched,
                         ::testing::Combine(::testing::Values(Engine::simt), kMnnTypes, ::testing::Bool(),
                                            ::testing::Values(false)),
                         name_from_variant);
INSTANTIATE_TEST_SUITE_P(Tensor, MnnBatched,
                         ::testing::Combine(::testing::Values(Engine::mma), kMnnTypes, ::testing::Bool(),
                                            ::testing::Bool()),
                         name_from_variant);

}  // namespace
}  // namespace jitgemm::testing
