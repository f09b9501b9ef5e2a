// grouped_gemm() in each Grouping. Whatever is in no group holds NaN in the inputs and their scales.
#include <limits>

#include "operations/skeletons.hpp"

namespace jitgemm::testing {
namespace {

using Grouped = OnEachSkeleton;

constexpr int kLeast = std::numeric_limits<int>::min(), kMost = std::numeric_limits<int>::max();

/// The case keeps its kernel and its operands while each of these takes the place of its groups.
::testing::AssertionResult follows_groups_between_replays(ProductCase spec,
                                                          const std::vector<std::vector<int>>& replays) {
  if (spec.groups) spec.groups->values = replays.front();
  ProductTrial trial(spec, Data::normal);
  const Stream stream;
  const Graph graph(stream, [&] { trial.run({stream.get()}); });
  for (const std::vector<int>& groups : replays) {
    trial.regroup(groups);
    graph.launch(stream);
    if (auto result = trial.verify(); !result) return result << ", with " << ::testing::PrintToString(groups);
  }
  return ::testing::AssertionSuccess();
}

TEST_P(Grouped, ByIdsWritesZerosForPadding) {
  const ProductCase spec{
      .m = 512,
      .n = 136,
      .k = 144,
      .batch = 3,
      .terms = {.bias = Along::columns},
      .groups = GroupsCase{Grouping::ids, ids_from({{-1, 128}, {0, 100}, {-1, 28 + 128}, {2, 128}})}};
  EXPECT_TRUE(is_right_here(spec));
  EXPECT_TRUE(is_right_here(block_scaled(spec)));
}

TEST_P(Grouped, ByIdsTakesEachBlocksGroupFromItsFirstRow) {
  const ProductCase spec{.m = 150,
                         .n = 72,
                         .k = 64,
                         .batch = 3,
                         .dtype = DType::f16,
                         .out = DType::f32,
                         .groups = GroupsCase{.grouping = Grouping::ids, .alignment = 64}};
  EXPECT_TRUE(follows_groups_between_replays(
      here(spec), {ids_from({{2, 10}, {1, 5}, {2, 49}, {-1, 1}, {0, 63}, {1, 22}}),
                   ids_from({{3, 64}, {kMost, 64}, {kLeast, 22}}), ids_from({{0, 150}})}));
}

TEST_P(Grouped, ByIdsTakesAnyAlignment) {
  const std::vector<int> ids = ids_from({{1, 24}, {0, 7}, {-1, 17}, {2, 200}, {-1, 16}, {1, 30}});
  for (const int alignment : {1, 24, 192}) {
    EXPECT_TRUE(is_right_here(
        {.m = 294, .n = 16, .k = 16, .batch = 3, .groups = GroupsCase{Grouping::ids, ids, alignment}}));
  }
}

TEST_P(Grouped, ByOffsetsTakesEmptyGroupsAndNewSizesOnEachReplay) {
  const ProductCase spec{.m = 135, .n = 256, .k = 512, .batch = 6, .groups = GroupsCase{Grouping::offsets}};
  for (const ProductCase& typed : {spec, block_scaled(spec)}) {
    EXPECT_TRUE(follows_groups_between_replays(
        here(typed),
        {{0, 5, 5, 5, 135, 135}, {0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 135}, {1, 2, 9, 70, 71, 99}}));
  }
}

TEST_P(Grouped, ByOffsetsLeavesTheRowsBeforeAndBetweenGroupsAlone) {
  EXPECT_TRUE(is_right_here({.m = 200,
                             .n = 75,
                             .k = 100,
                             .batch = 4,
                             .dtype = DType::f16,
                             .out = DType::f16,
                             .b = kAlignedRows,
                             .terms = {.alpha = 2, .beta = -1, .c_is_out = true, .bias = Along::columns},
                             .activation = Activation::relu,
                             .groups = GroupsCase{Grouping::offsets, {16, 19, 32, 150, 197}, 16}}));
}

TEST_P(Grouped, TakesMoreGroupsThanABlockHasThreads) {
  std::vector<int> ends(600);
  for (int group = 0; group < 600; ++group) ends[group] = group / 31 * 3;
  EXPECT_TRUE(is_right_here(
      {.m = 60, .n = 16, .k = 16, .batch = 600, .groups = GroupsCase{Grouping::offsets, ends}}));
}

TEST_P(Grouped, HoldsOffsetsAndCountsWithinTheOperands) {
  ProductCase spec{.m = 40, .n = 64, .k = 40, .batch = 4, .groups = GroupsCase{}};
  for (const Grouping grouping : {Grouping::offsets, Grouping::counts, Grouping::depth}) {
    spec.groups->grouping = grouping;
    EXPECT_TRUE(follows_groups_between_replays(here(spec), {{-3, 17, 41, 900}, {kLeast, 0, kMost, kMost}}));
  }
}

TEST_P(Grouped, GivesAGroupThatEndsBeforeAnEarlierOneNothing) {
  ProductCase spec{.m = 40, .n = 64, .k = 40, .batch = 4, .groups = GroupsCase{}};
  for (const Grouping grouping : {Grouping::offsets, Grouping::depth}) {
    spec.groups->grouping = grouping;
    EXPECT_TRUE(follows_groups_between_replays(here(spec), {{30, 7, 20, 38}, {kMost, 0, kLeast, 5}}));
  }
}

TEST_P(Grouped, TakesAnAlignmentBeyondItsOperands) {
  for (const GroupsCase& groups : {GroupsCase{Grouping::ids, ids_from({{1, 30}, {0, 10}}), kMost},
                                   GroupsCase{Grouping::offsets, {0, 9, 20, 40}, kMost},
                                   GroupsCase{Grouping::depth, {0, 9, 20, 40}, kMost}})
    EXPECT_TRUE(is_right_here({.m = 40, .n = 64, .k = 40, .batch = 4, .groups = groups}));
}

TEST_P(Grouped, GivesTheEpilogueOfZeroWhenKIsZero) {
  for (const GroupsCase& groups :
       {GroupsCase{Grouping::ids, ids_from({{1, 15}, {-1, 5}})}, GroupsCase{Grouping::offsets, {9, 17}},
        GroupsCase{Grouping::counts, {9, 17}}, GroupsCase{Grouping::depth, {9, 17}}}) {
    EXPECT_TRUE(is_right_here(block_scaled(
        {.m = 20, .n = 24, .k = 0, .batch = 2, .terms = {.bias = Along::columns}, .groups = groups})));
  }
}

TEST_P(Grouped, GivesTheSameResultWhateverRowsItExpects) {
  for (const int expected_rows : {1, 4096}) {
    EXPECT_TRUE(is_right_here(
        block_scaled({.m = 290,
                      .n = 136,
                      .k = 144,
                      .batch = 3,
                      .groups = GroupsCase{Grouping::offsets, {3, 283, 290}, 0, expected_rows}})));
  }
}

TEST_P(Grouped, ByCountsNeitherReadsNorWritesTheRowsAfterThem) {
  for (const int capacity : {8, 32, 200}) {
    ProductCase spec = here(block_scaled({.m = capacity, .n = 136, .k = 256, .batch = 4}));
    spec.groups = GroupsCase{Grouping::counts, {0, 1, capacity - 1, capacity}};
    const ProductTrial poisoned(spec, Data::normal);
    poisoned.run();
    EXPECT_TRUE(poisoned.verify());
    spec.groups->poisons = false;
    const ProductTrial clean(spec, Data::normal);
    clean.run();
    EXPECT_TRUE(clean.out().read() == poisoned.out().read()) << capacity;
  }
}

TEST_P(Grouped, TakesScalesForEachGroupsColumns) {
  EXPECT_TRUE(is_right_here({.m = 70,
                             .n = 72,
                             .k = 160,
                             .batch = 3,
                             .dtype = DType::e5m2,
                             .b_dtype = DType::e4m3,
                             .a_scale = kPerLine,
                             .b_scale = kPerLine,
                             .groups = GroupsCase{Grouping::offsets, {33, 34, 69}}}));
}

TEST_P(Grouped, WritesFp8WithItsScales) {
  for (const GroupsCase& groups :
       {GroupsCase{Grouping::offsets, {70, 133}}, GroupsCase{Grouping::ids, ids_from({{1, 70}, {-1, 70}})}}) {
    EXPECT_TRUE(is_right_here(block_scaled({.m = 140,
                                            .n = 144,
                                            .k = 128,
                                            .batch = 2,
                                            .out = DType::e4m3,
                                            .out_scale = OutputScaling{},
                                            .groups = groups})));
  }
}

TEST_P(Grouped, ByDepthAddsEachGroupsOwnTokensToItsGradient) {
  const ProductCase spec{.m = 72,
                         .n = 136,
                         .k = 300,
                         .batch = 4,
                         .out = DType::f32,
                         .a = kAlignedColumns,
                         .b = kAlignedRows,
                         .terms = {.c_is_out = true},
                         .groups = GroupsCase{Grouping::depth}};
  EXPECT_TRUE(
      follows_groups_between_replays(here(spec), {{5, 5, 133, 290}, {0, 0, 0, 0}, {64, 128, 256, 300}}));
}

TEST_P(Grouped, ByDepthTakesOperandsWhoseDepthIsContiguous) {
  EXPECT_TRUE(is_right_here({.m = 40,
                             .n = 72,
                             .k = 200,
                             .batch = 3,
                             .dtype = DType::f16,
                             .groups = GroupsCase{Grouping::depth, {3, 10, 85, 191}}}));
}

TEST_P(Grouped, ByDepthTakesBlockScales) {
  EXPECT_TRUE(is_right_here({.m = 72,
                             .n = 136,
                             .k = 640,
                             .batch = 4,
                             .dtype = DType::e4m3,
                             .out = DType::f32,
                             .a_scale = kLineBlocks,
                             .b_scale = kLineBlocks,
                             .terms = {.c = kAlignedRows},
                             .groups = GroupsCase{Grouping::depth, {256, 256, 300, 500}, kScaleBlock}}));
}

INSTANTIATE_TEST_SUITE_P(, Grouped, kSkeletons, name_from_skeleton);

TEST(GroupedGemm, TakesF32AndInt8) {
  for (const DType dtype : {DType::f32, DType::i8}) {
    EXPECT_TRUE(is_right(
        {.batch = 2, .dtype = dtype, .out = DType::f32, .groups = GroupsCase{Grouping::offsets, {9, 60}}}));
  }
}

TEST(GroupedGemm, ByDepthTakesF32InEachPrecision) {
  ProductCase spec{.m = 24, .n = 40, .k = 100, .batch = 3, .dtype = DType::f32, .out = DType::f32};
  spec.groups = GroupsCase{Grouping::depth, {9, 70, 97}};
  for (const Math math : {Math::exact, Math::tf32, Math::tf32x3}) {
    spec.options.math = math;
    const ProductTrial trial(spec, Data::integers);  // They are exact in each.
    trial.run();
    EXPECT_TRUE(trial.verify());
  }
}

using LargeGrouped = OnGpu;

TEST_F(LargeGrouped, IsRightWhenTheGpuIsFull) {
  for (const GroupsCase& groups :
       {GroupsCase{Grouping::offsets, {700, 701, 701, 2222, 3050}},
        GroupsCase{Grouping::ids, ids_from({{4, 700}, {-1, 68}, {0, 1536}, {-1, 128}, {2, 640}})}}) {
    const ProductTrial trial(block_scaled({.m = 3072, .n = 2056, .k = 272, .batch = 5, .groups = groups}),
                             Data::integers);
    trial.run();
    EXPECT_TRUE(trial.verify());
  }
}

}  // namespace
}  // namespace jitgemm::testing
