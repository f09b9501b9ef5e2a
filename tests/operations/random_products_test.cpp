// Random fp8, grouped and dual calls, each on any kernel that the planner offers for it, against the
// reference.
#include "base/math.hpp"
#include "operations/seeds.hpp"
#include "operations/skeletons.hpp"
#include "support/dice.hpp"

namespace jitgemm::testing {
namespace {

using Per = Scaling::Per;
using Shape = CustomCase::Shape;

constexpr Seeds kSeeds{.shards = 12, .emulated = 3, .on_gpu = 20};

Storage random_storage(Dice& dice, const Storage& usual) {
  return dice.one_in(3) ? dice.one_of({kAlignedRows, kAlignedColumns, kRows, kColumns, kStrided}) : usual;
}

Scaling random_scaling(Dice& dice) {
  return {dice.one_of({Per::nothing, Per::tensor, Per::line, Per::block, Per::block, Per::block}),
          dice.one_of({1, 1, 16, kScaleBlock, kScaleBlock}),
          dice.one_of({DType::f32, DType::f32, DType::bf16, DType::f16, DType::e8m0}),
          dice.one_of({kRows, kAlignedColumns, kStrided, kReversed})};
}

Terms random_terms(Dice& dice) {
  Terms terms{.alpha = dice.one_of({1.0F, 1.0F, -2.0F}),
              .beta = dice.one_of({1.0F, 0.0F, -0.5F}),
              .bias = dice.one_of({Along::nothing, Along::nothing, Along::rows, Along::columns})};
  if (dice.one_in(4)) terms.c = random_storage(dice, kAlignedRows);
  return terms;
}

GroupsCase random_groups(const ProductCase& spec, Dice& dice) {
  GroupsCase groups{dice.one_of({Grouping::ids, Grouping::offsets, Grouping::counts, Grouping::depth})};
  const auto m = static_cast<int>(spec.m);
  const auto count = static_cast<int>(spec.batch);
  std::vector<int>& values = groups.values;
  if (groups.grouping == Grouping::ids) {
    groups.alignment = dice.one_of({16, 40, 64, 128, 128, 256});
    while (std::ssize(values) < m) {
      values.insert(values.end(), dice.between(1, groups.alignment), dice.between(-1, count - 1));
      values.resize(round_up(values.size(), groups.alignment), -1);
    }
    values.resize(m);
  } else if (groups.grouping == Grouping::counts) {
    while (std::ssize(values) < count)
      values.push_back(dice.one_of({0, m, dice.between(0, m), dice.between(0, m)}));
  } else {
    const bool by_depth = groups.grouping == Grouping::depth;
    const bool has_blocks = spec.a_scale.per == Per::block || spec.b_scale.per == Per::block;
    groups.alignment = by_depth && has_blocks ? kScaleBlock : dice.one_of({1, 1, 16});
    const int length = by_depth ? static_cast<int>(spec.k) : m;
    for (int end = 0; std::ssize(values) < count; values.push_back(end)) {
      if (!dice.one_in(4))
        end = std::min(round_up(end, groups.alignment) + dice.between(0, 2 * length / count), length);
    }
  }
  if (groups.grouping != Grouping::depth) groups.expected_rows = dice.one_of({0, 0, 1, 1000});
  return groups;
}

void draw_dual(ProductCase& spec, Dice& dice) {
  DualCase& dual = spec.dual.emplace();
  dual.up_b = random_storage(dice, spec.b);
  dual.up = random_terms(dice);
  dual.round_products = dice.one_in(4);
  for (Terms* terms : {&spec.terms, &dual.up}) {
    if (dice.one_in(4)) terms->stored = dice.one_of({DType::bf16, DType::f32});
  }
  // Blocks of scales can be cut in two only between blocks.
  if (dice.one_in(3))
    dual.pairing = spec.b_scale.per == Per::block || dice.one_in(2) ? Pairing::interleaved : Pairing::stacked;
  if (spec.activation == Activation::silu && dice.one_in(2)) dual.clamp = Clamp{};
}

void draw_custom(ProductCase& spec, Dice& dice) {
  spec.activation = Activation::none;
  if (spec.dual) spec.dual->clamp.reset();
  spec.custom = CustomCase{
      std::string("extra = row - column; return term + ") + (spec.dual ? "gate - up;" : "acc;"),
      [](const CustomCase::Element& at) {
        return CustomCase::Results{at.inputs[0] + at.acc - at.up, at.row - at.column};
      },
      {{"term", dice.one_of({Shape::matrix, Shape::per_row, Shape::per_column}),
        dice.one_of({DType::bf16, DType::f32}), random_storage(dice, kAlignedRows)}},
      {},
      {{"extra", Shape::matrix, dice.one_of({DType::f16, DType::f32}), random_storage(dice, kAlignedRows)}}};
}

ProductCase random_case(Dice& dice) {
  const auto size = [&](int most) {
    const int drawn = dice.between(1, dice.one_in(4) ? 40 : most);
    return dice.one_in(2) ? drawn : round_up(drawn, 16);
  };
  ProductCase spec{.m = size(300), .n = size(300), .k = size(600), .batch = dice.one_of({0, 0, 2, 3})};
  spec.dtype = dice.one_of({DType::bf16, DType::f16, DType::e4m3, DType::e4m3, DType::e5m2});
  if (is_fp8(spec.dtype)) {
    spec.b_dtype = dice.one_of({DType::e4m3, DType::e5m2});
    spec.a_scale = random_scaling(dice);
    spec.b_scale = random_scaling(dice);
  }
  spec.out = dice.one_of({DType::bf16, DType::bf16, DType::f32, DType::f32, DType::e4m3});
  if (is_fp8(spec.out))
    spec.out_scale =
        OutputScaling{dice.one_of({DType::f32, DType::e8m0}), dice.one_of({kRows, kAlignedColumns})};
  for (Storage* storage : {&spec.a, &spec.b, &spec.d}) *storage = random_storage(dice, *storage);
  spec.terms = random_terms(dice);
  spec.activation = dice.one_of({Activation::none, Activation::relu, Activation::silu});
  if (dice.one_in(3)) {
    draw_dual(spec, dice);
    if (!can_quantize_dual_products()) spec.out_scale.reset();
  } else if (dice.one_in(2)) {
    spec.batch = dice.between(1, 4);
    spec.groups = random_groups(spec, dice);
  }
  if (dice.one_in(4)) draw_custom(spec, dice);
  spec.options = {.max_sms = dice.one_of({0, 1, 3, 4}),
                  .constant_weights = dice.one_in(3),
                  .fast_accumulation = dice.one_in(4)};
  if (dice.one_in(2)) spec.options.specialize = Sizes{dice.one_in(2), dice.one_in(2), dice.one_in(2)};
  return spec;
}

ProductCase on_any_kernel(ProductCase spec, const Problem& posed, Dice& dice) {
  const std::vector<Plan> plans = candidates(posed, backend_target(), 10'000, &shared_runtime());
  spec.options.config = plans[dice.between(0, static_cast<int>(plans.size()) - 1)].config();
  return spec;
}

class RandomProducts : public ::testing::TestWithParam<int> {};

TEST_P(RandomProducts, AgreeWithTheReference) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    ProductCase spec = random_case(dice);
    spec.seed = seed;
    const Engine engine =
        dice.one_of({Engine::wgmma, Engine::wgmma, Engine::wgmma, Engine::mma, Engine::mma, Engine::simt});
    if (backend_target().capability() == 90) spec.options.engine = engine;
    const Problem posed = ProductTrial(spec, Data::integers).problem();
    SCOPED_TRACE(posed.to_json());
    EXPECT_NO_THROW(EXPECT_TRUE(is_right(on_any_kernel(spec, posed, dice))));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomProducts, ::testing::Range(0, kSeeds.shards));

}  // namespace
}  // namespace jitgemm::testing
