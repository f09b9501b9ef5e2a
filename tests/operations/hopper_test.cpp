// Each part of the Hopper skeleton, pinned, so that no change to the cost model can leave one untested. Few
// SMs are allowed, so every block takes several tiles and goes round its ring many times.
#include <gtest/gtest.h>

#include <jitgemm/jitgemm.hpp>

#include <gmock/gmock.h>

#include "operations/fixtures.hpp"

namespace jitgemm::testing {
namespace {

using HopperSchedule = OnHopper<const char*>;

TEST_P(HopperSchedule, IsRightWithRaggedEdges) {
  EXPECT_TRUE(is_correct({.m = 333, .n = 584, .k = 456, .options = pinned(GetParam())}));
}

INSTANTIATE_TEST_SUITE_P(, HopperSchedule,
                         ::testing::Values("wgmma-128x256x1-p2x1", "wgmma-128x256x1-p2x1-c2x1",
                                           "wgmma-128x224x1-p2x1-c1x2", "wgmma-256x176x1-p2x1-c1x2",
                                           "wgmma-128x192x1-t2-c2x1", "wgmma-64x256x1-t2", "wgmma-64x56x2-s2",
                                           "wgmma-8x48x4", "wgmma-32x128x1-t2", "wgmma-192x128x1-p3x1-c1x2",
                                           "wgmma-128x24x1-p2x1-swap"),
                         name_from_config);

using EdgeBoxes = OnHopper<const char*>;

// The operands end before, at and after each block's part of a shared tile, and a cluster's last tile may be
// empty.
TEST_P(EdgeBoxes, HoldEveryLastRow) {
  Options options = pinned(GetParam());
  options.specialize = Sizes{};
  for (const auto& [m, n] :
       {std::pair{1, 136}, {31, 128}, {32, 8}, {33, 96}, {64, 40}, {65, 32}, {96, 24}, {127, 64}, {129, 72}})
    EXPECT_TRUE(is_correct({.m = m, .n = n, .k = 200, .batch = 2, .options = options}));
}

INSTANTIATE_TEST_SUITE_P(, EdgeBoxes,
                         ::testing::Values("wgmma-64x64x2-t2", "wgmma-64x64x1-t2-c1x2",
                                           "wgmma-64x64x1-c2x1-swap"),
                         name_from_config);

using SkippedBoxes = OnHopper<const char*>;

// Transposed operands end before, at and after each box of a tile, and a cluster's last tile may be empty.
TEST_P(SkippedBoxes, HoldNoLiveRow) {
  Options options = pinned(GetParam());
  for (const auto& [m, n] : {std::pair{8, 328}, {64, 128}, {72, 56}, {128, 160}, {136, 64}, {264, 200}}) {
    options.specialize = Sizes{.m = m % 64 == 0, .n = m % 64 == 0};
    EXPECT_TRUE(
        is_correct({.m = m, .n = n, .k = 136, .a = kAlignedColumns, .b = kAlignedRows, .options = options}));
  }
}

INSTANTIATE_TEST_SUITE_P(, SkippedBoxes,
                         ::testing::Values("wgmma-128x160x1-p2x1-c1x2", "wgmma-128x128x2-t2-c2x1-swap"),
                         name_from_config);

using LastColumns = OnHopper<const char*>;

// Past a tile's whole strips lie an even or an odd number of cells, and the output ends at each of them.
TEST_P(LastColumns, AreStoredWholeAndNoFurther) {
  Options options = pinned(GetParam());
  options.specialize = Sizes{};
  for (int n = 64; n <= 128; n += 8) EXPECT_TRUE(is_correct({.m = 75, .n = n, .k = 8, .options = options}));
}

INSTANTIATE_TEST_SUITE_P(, LastColumns, ::testing::Values("wgmma-128x112x1-t2", "wgmma-64x104x1"),
                         name_from_config);

using UnalignedRows = OnHopper<const char*>;

// An odd pitch starts the rows at every place within a sector. They end within a chunk, a strip and a tile.
TEST_P(UnalignedRows, AreStoredWholeAndNoFurther) {
  Options options = pinned(GetParam());
  options.specialize = Sizes{};
  for (const DType out : {DType::bf16, DType::f32}) {
    for (const int n : {1, 7, 63, 65, 129, 301}) {
      EXPECT_TRUE(is_correct(
          {.m = 75, .n = n, .k = 8, .out = out, .d = {Storage::Order::rows, 2, 3}, .options = options}));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, UnalignedRows, ::testing::Values("wgmma-128x144x1-t2", "mma-64x128x1-s2-p2x2"),
                         name_from_config);

using HopperSplit = OnHopper<const char*>;

TEST_P(HopperSplit, AddsUpEveryPartOfTheDepth) {
  Options options = pinned(GetParam());
  options.specialize = Sizes{};
  // From fewer blocks of depth than there are splits, to many laps of the ring.
  for (const int k : {8, 136, 3000}) {
    EXPECT_TRUE(is_correct(
        {.m = 27, .n = 32, .k = k, .alpha = 2, .c = kRows, .bias = Along::columns, .options = options}));
  }
}

TEST_P(HopperSplit, NeverReadsCWhenBetaIsZeroAndAddsToItInPlace) {
  Options options = pinned(GetParam());
  options.specialize = Sizes{};
  EXPECT_TRUE(is_correct({.m = 1,
                          .n = 32,
                          .k = 16384,
                          .alpha = 2,
                          .beta = 0,
                          .c = kRows,
                          .bias = Along::columns,
                          .options = options}));
  EXPECT_TRUE(is_correct({.m = 1,
                          .n = 32,
                          .k = 16384,
                          .alpha = 2,
                          .c_is_out = true,
                          .bias = Along::columns,
                          .options = options}));
}

INSTANTIATE_TEST_SUITE_P(, HopperSplit,
                         ::testing::Values("wgmma-64x32x1-k2", "wgmma-128x64x1-p2x1-k3",
                                           "wgmma-32x32x2-k4-swap", "wgmma-32x32x1-share",
                                           "wgmma-64x16x1-swap-share"),
                         name_from_config);

using HopperStreamK = OnHopper<const char*>;

TEST_P(HopperStreamK, EvensOutAPoorLastWave) {
  const GemmCase spec{.m = 200, .n = 296, .k = 2056, .options = pinned(GetParam())};
  EXPECT_TRUE(shares_tiles(GemmTrial(spec, Data::integers)));
  EXPECT_TRUE(is_correct(spec));
}

INSTANTIATE_TEST_SUITE_P(, HopperStreamK,
                         ::testing::Values("wgmma-128x128x1-p2x1-share", "wgmma-128x128x1-p2x1-c2x1-share"),
                         name_from_config);

using HopperLayouts = OnHopper<const char*>;

TEST_P(HopperLayouts, AreAllRight) {
  for (const Storage& a : {kAlignedRows, kAlignedColumns}) {
    for (const Storage& b : {kAlignedRows, kAlignedColumns}) {
      EXPECT_TRUE(is_correct({.m = 141,
                              .n = 232,
                              .k = 201,
                              .dtype = DType::f16,
                              .out = DType::f32,
                              .a = a,
                              .b = b,
                              .d = kAlignedRows,
                              .options = pinned(GetParam())}));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, HopperLayouts,
                         ::testing::Values("wgmma-128x160x1-p2x1-c2x1", "wgmma-128x64x2-t2-c1x2"),
                         name_from_config);

using TurnedLeft = OnHopper<const char*>;

TEST_P(TurnedLeft, NeedsNoCopyOfTf32AcrossTheDepth) {
  Options options = pinned(GetParam());
  options.math = Math::tf32;
  const Storage& both = std::string_view(GetParam()).ends_with("swap") ? kAlignedRows : kAlignedColumns;
  const GemmCase spec{.m = 141,
                      .n = 232,
                      .k = 201,
                      .dtype = DType::f32,
                      .out = DType::f32,
                      .a = both,
                      .b = both,
                      .options = options};
  EXPECT_TRUE(is_correct(spec));
  EXPECT_EQ(plan_of(GemmTrial(spec, Data::integers)).kernels().size(), 1U);
}

INSTANTIATE_TEST_SUITE_P(, TurnedLeft,
                         ::testing::Values("wgmma-128x256x1-p2x1-c1x2-swap", "wgmma-256x128x1-p2x1",
                                           "wgmma-192x64x1-p3x1", "wgmma-128x32x2-t2", "wgmma-16x16x4-swap",
                                           "wgmma-32x8x1-t2"),
                         name_from_config);

using Hopper = OnHopper<>;

TEST_F(Hopper, StoresToEveryKindOfOutput) {
  for (const DType out : {DType::bf16, DType::f32}) {
    for (const Storage& d : {kRows, kColumns, kStrided}) {
      EXPECT_TRUE(is_correct(
          {.m = 150, .n = 171, .k = 72, .out = out, .d = d, .options = pinned("wgmma-128x144x1-p2x1")}));
    }
  }
}

TEST_F(Hopper, SwappingKeepsTheEpilogueInLogicalCoordinates) {
  for (const Along bias : {Along::rows, Along::columns}) {
    EXPECT_TRUE(is_correct({.m = 21,
                            .n = 200,
                            .k = 72,
                            .beta = -2,
                            .c = kRows,
                            .bias = bias,
                            .a_scale = true,
                            .b_scale = true,
                            .options = pinned("wgmma-64x16x1-swap")}));
  }
}

// Each tile has dozens of pieces. Its last set is short, and a worker may stand in two tiles.
TEST_F(Hopper, AddsUpManyPiecesInRounds) {
  if (backend_target().sms() < 100) GTEST_SKIP() << "needs a whole GPU";
  for (const auto& [n, k] : {std::pair{64, 65536}, {56, 60008}, {192, 43000}}) {
    const GemmCase spec{
        .m = 50, .n = n, .k = k, .options = {.specialize = Sizes{}, .config = "wgmma-64x64x1-share"}};
    EXPECT_THAT(plan_of(GemmTrial(spec, Data::integers)).describe(), ::testing::HasSubstr(" rounds"));
    EXPECT_TRUE(is_correct(spec));
  }
}

TEST_F(Hopper, LoadsConstantWeightsEarly) {
  for (const char* config : {"wgmma-64x64x1-s3", "wgmma-128x16x1-p2x1-swap", "wgmma-128x128x1-p2x1-c2x1"}) {
    Options options = pinned(config);
    options.constant_weights = true;
    options.specialize = Sizes{};
    for (const int k : {64, 1000}) {
      const GemmCase spec{.m = 150, .n = 264, .k = k, .options = options};
      EXPECT_TRUE(is_correct(spec));
      EXPECT_THAT(plan_of(GemmTrial(spec, Data::integers)).kernels().back().source(),
                  ::testing::HasSubstr("kConstantWeights = true"));
    }
  }
}

}  // namespace
}  // namespace jitgemm::testing
