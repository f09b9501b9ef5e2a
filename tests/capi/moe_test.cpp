#include "capi/fixture.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;

constexpr Functions<FusedMoe, jitgemm_fused_moe_arguments> kMoe{fused_moe, jitgemm_fused_moe,
                                                                jitgemm_fused_moe_problem};
constexpr Functions<Route, jitgemm_route_arguments> kRoute{route, jitgemm_route, jitgemm_route_problem};
constexpr Functions<PermuteWeights, jitgemm_permute_weights_arguments> kPermute{
    permute_weights, jitgemm_permute_weights, jitgemm_permute_weights_problem};

constexpr int kTokens = 5, kExperts = 3, kTopK = 2, kHidden = 64, kInner = 32;

class CMoe : public CApi {
 protected:
  FusedMoe layer{.x = input(bf16, {kTokens, kHidden}),
                 .w1 = {input(bf16, {kExperts, 2 * kInner, kHidden})},
                 .w2 = {input(bf16, {kExperts, kHidden, kInner})},
                 .ids = integers({kTokens, kTopK}, {0, 1, 2}),
                 .weights = factors({kTokens, kTopK}),
                 .out = output(bf16, {kTokens, kHidden})};
  jitgemm_fused_moe_arguments arguments{.size = sizeof arguments,
                                        .x = in_c(layer.x),
                                        .w1 = {in_c(layer.w1.values)},
                                        .w2 = {in_c(layer.w2.values)},
                                        .ids = in_c(layer.ids),
                                        .weights = in_c(layer.weights),
                                        .out = in_c(layer.out)};
};

TEST_F(CMoe, HasItsDefaultClamp) {
  expect_same_problem(kMoe, layer, arguments);
  layer.activation = MoeActivation::clamped_swiglu;
  arguments.activation = JITGEMM_MOE_CLAMPED_SWIGLU;
  expect_same_results(kMoe, layer, arguments);

  const float limit = 0.5;
  const jitgemm_clamp only_limit{.limit = &limit};
  layer.clamp = Clamp{.limit = limit};
  arguments.clamp = &only_limit;
  expect_same_results(kMoe, layer, arguments);
}

TEST_F(CMoe, TakesEveryMember) {
  layer.x = input(e4m3, {kTokens, kHidden});
  layer.x_scale = {factors({kTokens, 1})};
  layer.w1 = {.values = input(e4m3, {kExperts, 2 * kInner, kHidden}),
              .scale = {factors({kExperts, 1, 1})},
              .bias = input(f32, {kExperts, 2 * kInner}),
              .order = WeightOrder::permuted_16};
  layer.w2 = {.values = input(e4m3, {kExperts, kHidden, kInner}),
              .scale = {factors({kExperts, kHidden, 1})},
              .bias = input(f32, {kExperts, kHidden}),
              .smooth = factors({kExperts, kInner}),
              .order = WeightOrder::permuted_32};
  layer.activation = MoeActivation::clamped_swiglu;
  layer.clamp = Clamp{.limit = 2, .alpha = 0.5, .beta = 3};
  layer.expert_map = integers({kExperts}, {2, -1, 0});
  layer.weight_on_input = true;
  layer.schedule = {.interleave = false,
                    .sequence = {memory_operation::kGlobalLoadB, memory_operation::kSharedLoadA}};

  const std::array<float, 3> constants{2, 0.5, 3};
  const jitgemm_clamp clamp{.limit = constants.data(), .alpha = &constants[1], .beta = &constants[2]};
  const jitgemm_bool interleave = false;
  const std::uint8_t sequence[] = {JITGEMM_GLOBAL_LOAD_B, JITGEMM_SHARED_LOAD_A};
  arguments.x = in_c(layer.x);
  arguments.x_scale = in_c(layer.x_scale);
  arguments.w1 = {.values = in_c(layer.w1.values),
                  .scale = in_c(layer.w1.scale),
                  .bias = in_c(layer.w1.bias),
                  .order = JITGEMM_ORDER_PERMUTED_16};
  arguments.w2 = {.values = in_c(layer.w2.values),
                  .scale = in_c(layer.w2.scale),
                  .bias = in_c(layer.w2.bias),
                  .smooth = in_c(layer.w2.smooth),
                  .order = JITGEMM_ORDER_PERMUTED_32};
  arguments.activation = JITGEMM_MOE_CLAMPED_SWIGLU;
  arguments.clamp = &clamp;
  arguments.expert_map = in_c(layer.expert_map);
  arguments.weight_on_input = true;
  arguments.interleave = &interleave;
  arguments.sequence = sequence;
  arguments.sequence_count = std::size(sequence);
  expect_same_results(kMoe, layer, arguments);
}

TEST_F(CMoe, EachConstantIsItsNamesake) {
  using enum MoeActivation;
  const jitgemm_bool interleave = true;
  layer.schedule.interleave = true;
  arguments.interleave = &interleave;
  arguments.w1.order = JITGEMM_ORDER_PLAIN;
  for (const auto& [activation, value] : {std::pair{silu, JITGEMM_MOE_SILU},
                                          {gelu, JITGEMM_MOE_GELU},
                                          {step_swiglu, JITGEMM_MOE_STEP_SWIGLU},
                                          {gelu_tanh, JITGEMM_MOE_GELU_TANH}}) {
    layer.activation = activation;
    arguments.activation = value;
    expect_same_problem(kMoe, layer, arguments);
  }

  layer.gating = Gating::interleaved;
  layer.combine = Combine::atomic;
  arguments.gating = JITGEMM_GATING_INTERLEAVED;
  arguments.combine = JITGEMM_COMBINE_ATOMIC;
  expect_same_problem(kMoe, layer, arguments);

  layer.w1.values = input(bf16, {kExperts, kInner, kHidden});
  layer.gating = Gating::gate_only;
  layer.activation = relu2;
  layer.combine = Combine::atomic_f32;
  arguments.w1.values = in_c(layer.w1.values);
  arguments.gating = JITGEMM_GATING_GATE_ONLY;
  arguments.activation = JITGEMM_MOE_RELU2;
  arguments.combine = JITGEMM_COMBINE_ATOMIC_F32;
  expect_same_problem(kMoe, layer, arguments);
}

TEST_F(CApi, RouteHasItsDefaultsAndTakesEveryMember) {
  constexpr int kRouted = 16;
  constexpr float kFactor = 2.5;
  Route router{.logits = input(f32, {kTokens, kRouted}),
               .ids = output(i32, {kTokens, kTopK}),
               .weights = output(f32, {kTokens, kTopK})};
  jitgemm_route_arguments arguments{.size = sizeof arguments,
                                    .logits = in_c(router.logits),
                                    .ids = in_c(router.ids),
                                    .weights = in_c(router.weights)};
  expect_same_results(kRoute, router, arguments);

  router.scoring = Scoring::sigmoid;
  arguments.scoring = JITGEMM_SCORING_SIGMOID;
  router.bias = input(f32, {kRouted});
  arguments.bias = in_c(router.bias);
  arguments.groups = router.groups = 4;
  arguments.kept_groups = router.kept_groups = 2;
  arguments.renormalize = router.renormalize = true;
  router.factor = kFactor;
  arguments.factor = &kFactor;
  expect_same_results(kRoute, router, arguments);
}

TEST_F(CApi, PermuteWeightsHasItsDefaultsAndTakesEveryMember) {
  PermuteWeights copy{.in = input(f16, {kHidden, kInner}), .out = output(f16, {kHidden, kInner})};
  jitgemm_permute_weights_arguments arguments{
      .size = sizeof arguments, .in = in_c(copy.in), .out = in_c(copy.out)};
  expect_same_results(kPermute, copy, arguments);

  copy.order = WeightOrder::permuted_32;
  arguments.order = JITGEMM_ORDER_PERMUTED_32;
  arguments.inverse = copy.inverse = true;
  expect_same_results(kPermute, copy, arguments);
}

}  // namespace
}  // namespace jitgemm::testing
