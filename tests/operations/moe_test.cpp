// What fused_moe() computes, on each skeleton and path. Features share cases, since each case is two kernels
// to compile.
#include "operations/moe_paths.hpp"

namespace jitgemm::testing {
namespace {

using Moe = OnEachPath;
using enum DType;
using enum ExpertScales;
using enum MoeActivation;
using enum WeightOrder;

/// Low enough for many gates and ups to reach it.
constexpr Clamp kLowClamp{.limit = 0.6F, .alpha = 1.5F, .beta = 0.75F};

TEST_P(Moe, ServesEmptyAndCrowdedExperts) {
  EXPECT_TRUE(is_right_here({}));
  MoeCase crowded{.tokens = GetParam().sorted ? 150 : 4};
  crowded.ids.assign(static_cast<std::size_t>(crowded.tokens) * crowded.topk, 3);  // Each repeated id counts.
  crowded.ids[3] = 1;
  EXPECT_TRUE(is_right_here(crowded));
}

TEST_P(Moe, SkipsIdsThatNameNoExpert) {
  for (const Combine combine : {Combine::ordered, Combine::atomic, Combine::atomic_f32}) {
    EXPECT_TRUE(is_right_here(
        {.tokens = 4, .experts = 8, .traits = {.combine = combine}, .ids = {0, -1, -1, -1, 7, 3, 8, 2}}));
    EXPECT_TRUE(
        is_right_here({.tokens = 2, .experts = 8, .traits = {.combine = combine}, .ids = {-1, -1, 8, -2}}));
  }
}

TEST_P(Moe, CombinesInEachWayEvenInPlace) {
  for (const Combine combine : {Combine::ordered, Combine::atomic, Combine::atomic_f32}) {
    EXPECT_TRUE(is_right_here({.topk = 3, .dtype = f16, .traits = {.combine = combine}, .in_place = true}));
  }
}

TEST_P(Moe, LeavesOutExpertsThatTheMapPutsElsewhere) {
  EXPECT_TRUE(is_right_here(
      {.topk = 4, .w1 = {.bias = bf16}, .w2 = {.bias = bf16}, .expert_map = {2, -1, 0, 3, -1, -1, 1}}));
}

TEST_P(Moe, AppliesTheRoutersWeightOnTheInputBiasIncluded) {
  EXPECT_TRUE(is_right_here({.w1 = {.bias = f32}, .w2 = {.bias = f32}, .traits = {.weight_on_input = true}}));
}

TEST_P(Moe, HasEachGatedActivation) {
  // f16 rounds finely enough to tell the two gelus apart.
  for (const MoeActivation activation : {gelu, gelu_tanh})
    EXPECT_TRUE(is_right_here({.dtype = f16, .traits = {.activation = activation}}));
  EXPECT_TRUE(is_right_here({.dtype = f16, .traits = {.activation = step_swiglu, .clamp = kLowClamp}}));
  EXPECT_TRUE(is_right_here(
      {.w1 = {.bias = bf16},
       .traits = {.gating = Gating::interleaved, .activation = clamped_swiglu, .clamp = kLowClamp}}));
}

TEST_P(Moe, HasEachActivationWithNoUp) {
  for (const MoeActivation activation : {silu, gelu, gelu_tanh, relu2})
    EXPECT_TRUE(
        is_right_here({.dtype = f16, .traits = {.gating = Gating::gate_only, .activation = activation}}));
}

TEST_P(Moe, TakesFp8WithAScaleForEachExpertOrRow) {
  EXPECT_TRUE(is_right_here({.quantized = e4m3, .scales = per_expert, .in_place = true}));
  EXPECT_TRUE(is_right_here({.hidden = 272, .quantized = e4m3, .scales = per_row}));
  EXPECT_TRUE(is_right_here({.dtype = f16,
                             .quantized = e5m2,
                             .w1 = {.bias = f16, .scale = bf16},
                             .w2 = {.bias = f32, .scale = f16},
                             .traits = {.gating = Gating::interleaved}}));
}

TEST_P(Moe, TakesFp8WithBlockScales) {
  EXPECT_TRUE(is_right_here({.hidden = 256, .inter = 256, .quantized = e4m3, .scales = per_block}));
  EXPECT_TRUE(is_right_here(
      {.hidden = 144,
       .inter = 208,
       .quantized = e5m2,
       .scales = per_block,
       .w1 = {.bias = bf16, .scale = e8m0},
       .traits = {.gating = Gating::interleaved, .weight_on_input = true, .combine = Combine::atomic_f32}}));
}

TEST_P(Moe, TakesInt8) {
  EXPECT_TRUE(is_right_here({.quantized = i8, .scales = per_expert}));
  EXPECT_TRUE(is_right_here({.quantized = i8, .scales = per_row, .expert_map = {3, 2, -1, 1, 0}}));
  EXPECT_TRUE(is_right_here({.hidden = 256, .inter = 256, .quantized = i8, .scales = per_block}));
}

TEST_P(Moe, TakesTokensThatAreAlreadyQuantised) {
  EXPECT_TRUE(is_right_here({.quantized = e4m3, .scales = per_expert, .has_quantized_x = true}));
  EXPECT_TRUE(is_right_here({.dtype = f16,
                             .quantized = i8,
                             .has_quantized_x = true,
                             .w2 = {.smooth = f32},
                             .expert_map = {3, 2, -1, 1, 0},
                             .other_storage = kReversed}));
  for (const Storage& storage : {kRows, kColumns}) {
    EXPECT_TRUE(is_right_here({.hidden = 272,
                               .quantized = e4m3,
                               .scales = per_block,
                               .has_quantized_x = true,
                               .other_storage = storage}));
  }
  EXPECT_TRUE(is_right_here({.hidden = 256,
                             .quantized = e4m3,
                             .scales = per_block,
                             .has_quantized_x = true,
                             .token_storage = {.padding = 1}}));
}

TEST(MoeCall, QuantisesRowsThatAreLongerThanABlockHolds) {
  constexpr int kLong = 2 * 16384 + 128;
  for (const ExpertScales scales : {per_row, per_block}) {
    EXPECT_TRUE(is_right({.tokens = 2,
                          .experts = 1,
                          .topk = 1,
                          .hidden = 16,
                          .inter = kLong,
                          .quantized = i8,
                          .scales = scales,
                          .ids = {0, 0}}));
  }
  EXPECT_TRUE(is_right({.tokens = 2,
                        .experts = 2,
                        .topk = 1,
                        .hidden = kLong + 3,
                        .inter = 16,
                        .quantized = i8,
                        .w1 = {.smooth = f32},
                        .ids = {1, 0}}));
}

TEST_P(Moe, SmoothsTheInputOfEitherLayer) {
  EXPECT_TRUE(is_right_here({.quantized = i8, .w2 = {.smooth = f32}}));
  EXPECT_TRUE(is_right_here({.quantized = i8, .w1 = {.smooth = f32}, .expert_map = {3, 2, -1, 1, 0}}));
  EXPECT_TRUE(is_right_here({.quantized = e4m3,
                             .w1 = {.smooth = bf16},
                             .w2 = {.smooth = f16},
                             .traits = {.gating = Gating::gate_only}}));
}

TEST_P(Moe, GivesZerosForAnActivationOfZeros) {
  const MoeTrial trial(here({.tokens = 2, .quantized = i8, .w2 = {.smooth = f32}, .ids = {0, 1, 2, 3}}));
  FusedMoe operation = trial.operation();
  Tensor zeros(operation.x.dtype, operation.x.shape);
  zeros.fill([] { return 0; });
  operation.x = zeros.view();
  fused_moe(operation, {}, trial.options());
  EXPECT_THAT(trial.out().read(), ::testing::Each(0));
}

TEST_P(Moe, ReadsPermutedWeights) {
  EXPECT_TRUE(is_right_here(
      {.hidden = 160, .inter = 96, .w1 = {.order = permuted_16}, .w2 = {.order = permuted_32}}));
  EXPECT_TRUE(is_right_here({.hidden = 256,
                             .quantized = e4m3,
                             .scales = per_block,
                             .w1 = {.order = permuted_32},
                             .w2 = {.order = permuted_16}}));
}

TEST_P(Moe, TakesSizesThatFillNoTile) {
  EXPECT_TRUE(is_right_here({.experts = 3,
                             .hidden = 200,
                             .inter = 40,
                             .token_storage = kAlignedRows,
                             .weight_storage = kAlignedRows}));
  EXPECT_TRUE(is_right_here({.tokens = 1, .experts = 1, .topk = 1, .hidden = 8, .inter = 8}));
}

TEST_P(Moe, TakesUnalignedRowsAndStridedRouting) {
  EXPECT_TRUE(is_right_here({.hidden = 67, .inter = 45, .w1 = {.bias = bf16}, .other_storage = kReversed}));
  EXPECT_TRUE(is_right_here({.hidden = 131,
                             .inter = 33,
                             .quantized = e4m3,
                             .traits = {.combine = Combine::atomic},
                             .token_storage = {.offset = 1},
                             .weight_storage = {.offset = 1},
                             .other_storage = kStrided}));
}

TEST_P(Moe, ComputesTheSameUnderAnySchedule) {
  using namespace memory_operation;
  MoeCase spec{.hidden = 384, .inter = 256, .options = {.max_sms = 2}};
  for (const bool interleave : {false, true}) {
    spec.traits.schedule = {.interleave = interleave};
    EXPECT_TRUE(is_right_here(spec));
  }
  if (GetParam().engine == Engine::wgmma) return;
  spec.traits.schedule = {.sequence = {kGlobalLoadB, kGlobalLoadA | kSharedStoreA,
                                       kGlobalLoadB | kSharedStoreB, kSharedLoadA, kGlobalLoadB, kSharedLoadB,
                                       kGlobalLoadB, kGlobalStoreOut}};
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Moe, GivesTheSameBitsEachTime) { expect_the_same_bits_each_time(MoeTrial(here({.topk = 4}))); }

TEST_P(Moe, FollowsRoutingThatChangesBetweenReplays) {
  const Stream stream;
  MoeTrial trial(here({}));
  const Graph graph(stream, [&] { trial.run({stream.get()}); });
  for (int replay = 0; replay < 3; ++replay) {
    trial.reroute();
    trial.out().poison();
    graph.launch(stream);
    EXPECT_TRUE(trial.verify());
  }
}

INSTANTIATE_TEST_SUITE_P(, Moe, kPaths, name_from_path);

}  // namespace
}  // namespace jitgemm::testing
