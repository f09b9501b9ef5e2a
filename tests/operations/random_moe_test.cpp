// Random layers, each on any plan that the planner offers for it, against the reference.
#include "base/math.hpp"
#include "operations/moe_paths.hpp"
#include "operations/seeds.hpp"
#include "params/view.cuh"
#include "support/dice.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;
using enum MoeActivation;

constexpr Seeds kSeeds{.shards = 8, .emulated = 2, .on_gpu = 5};
constexpr int kMostRedraws = 8;

FusedMoe random_traits(Dice& dice) {
  FusedMoe traits{
      .gating = dice.one_of({Gating::stacked, Gating::stacked, Gating::interleaved, Gating::gate_only}),
      .activation = dice.one_of({silu, silu, gelu, gelu_tanh, clamped_swiglu, step_swiglu}),
      .clamp = Clamp{.limit = dice.one_of({0.5F, 7.0F})},
      .weight_on_input = dice.one_in(4),
      .combine = dice.one_of({Combine::ordered, Combine::ordered, Combine::atomic, Combine::atomic_f32})};
  if (traits.gating == Gating::gate_only && traits.activation >= clamped_swiglu) traits.activation = relu2;
  if (traits.activation < clamped_swiglu) traits.clamp.reset();
  if (dice.one_in(4)) traits.schedule.interleave = dice.one_in(2);
  return traits;
}

LayerCase random_layer(const MoeCase& spec, bool may_permute, Dice& dice) {
  LayerCase layer{.scale = dice.one_of({f32, f32, bf16, e8m0})};
  if (dice.one_in(3)) layer.bias = dice.one_of({bf16, f16, f32});
  if (spec.quantized && spec.scales != ExpertScales::per_block && dice.one_in(3))
    layer.smooth = dice.one_of({bf16, f32});
  if (may_permute && spec.hidden % 32 == 0 && spec.inter % 32 == 0 && dice.one_in(2))
    layer.order = dice.one_of({WeightOrder::permuted_16, WeightOrder::permuted_32});
  return layer;
}

MoeCase random_case(Dice& dice) {
  const int multiple = dice.one_of({1, 8, 16, 32, 32, 128});
  MoeCase spec{
      .tokens = dice.between(1, dice.one_of({4, 40, 200})),
      .experts = dice.between(1, 9),
      .topk = dice.between(1, 4),
      .hidden = round_up(dice.between(16, 300), multiple),
      .inter = round_up(dice.between(16, 260), multiple),
      .dtype = dice.one_of({bf16, f16}),
      .scales = dice.one_of({ExpertScales::per_expert, ExpertScales::per_row, ExpertScales::per_block}),
      .traits = random_traits(dice),
      .in_place = dice.one_in(3)};
  if (dice.one_in(2)) spec.quantized = dice.one_of({e4m3, e4m3, e5m2, i8});
  // Stacked halves can be cut only between blocks of scales.
  if (spec.quantized && spec.scales == ExpertScales::per_block && spec.traits.gating == Gating::stacked)
    spec.inter = round_up(spec.inter, kernels::kScaleBlock);
  spec.w1 = random_layer(spec, spec.traits.gating != Gating::interleaved, dice);
  spec.w2 = random_layer(spec, true, dice);
  for (int ids = dice.one_in(3) ? dice.between(1, 12) : 0; ids > 0; --ids)
    spec.expert_map.push_back(dice.between(-1, spec.experts - 1));
  for (Storage* storage : {&spec.token_storage, &spec.weight_storage})
    *storage = dice.one_of({kRows, kRows, kAlignedRows, kAlignedRows, Storage{.padding = 1, .offset = 1}});
  spec.other_storage = dice.one_of({kRows, kRows, kColumns, kStrided, kReversed});
  spec.options = {.max_sms = dice.one_of({0, 0, 1, 3}),
                  .constant_weights = dice.one_in(3),
                  .dependent_launch = !dice.one_in(4),
                  .fast_accumulation = dice.one_in(4)};
  const Engine engine =
      dice.one_of({Engine::wgmma, Engine::wgmma, Engine::wgmma, Engine::mma, Engine::mma, Engine::simt});
  if (backend_target().capability() == 90) spec.options.engine = engine;
  spec.has_quantized_x = spec.quantized && !spec.w1.smooth && dice.one_in(3);
  return spec;
}

class RandomMoe : public ::testing::TestWithParam<int> {};

TEST_P(RandomMoe, AgreesWithTheReference) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    MoeCase spec = random_case(dice);
    spec.seed = seed + 1;
    // With only a token or two, an unlucky draw can leave the reference too much doubt.
    std::optional<MoeTrial> drawn(std::in_place, spec);
    for (int redraws = 0; redraws < kMostRedraws && !drawn->is_decisive(); ++redraws) {
      ++spec.seed;
      drawn.emplace(spec);
    }
    const Problem posed = drawn->problem();
    SCOPED_TRACE(posed.to_json());
    const auto on_any_plan = [&] {
      const std::vector<Plan> plans = candidates(posed, backend_target(), 10'000, &shared_runtime());
      spec.options.config = plans.at(dice.between(0, static_cast<int>(plans.size()) - 1)).config();
      return is_right(spec);
    };
    EXPECT_NO_THROW(EXPECT_TRUE(on_any_plan()));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomMoe, ::testing::Range(0, kSeeds.shards));

}  // namespace
}  // namespace jitgemm::testing
