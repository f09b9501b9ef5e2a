// Random calls against the reference.
#include "operations/fixtures.hpp"
#include "operations/seeds.hpp"
#include "support/dice.hpp"

namespace jitgemm::testing {
namespace {

constexpr Seeds kSeeds{.shards = 16, .emulated = 2, .on_gpu = 12};

Storage random_storage(Dice& dice) {
  using Order = Storage::Order;
  const Order order = dice.one_of({Order::rows, Order::rows, Order::rows, Order::columns, Order::columns,
                                   Order::interleaved, Order::strided, Order::reversed});
  if (dice.one_in(3)) return {order, dice.between(0, 3), dice.between(0, 9)};
  return {order, dice.one_of({0, Storage::kToAlign})};
}

void draw_sizes(GemmCase& spec, Dice& dice) {
  for (int axes = dice.one_of({0, 0, 0, 1, 1, 2, 3, 4}); axes > 0; --axes)
    spec.batch.push_back(dice.between(1, 3));
  const auto size = [&](int most) {
    const int drawn = dice.one_in(8) ? 1 : dice.between(1, dice.one_in(3) ? 40 : most);
    return dice.one_in(2) ? drawn : (drawn + 15) / 16 * 16;
  };
  const int most = spec.batch.size() > 1 ? 80 : 300;
  spec.m = size(most);
  spec.n = size(most);
  spec.k = dice.one_in(25) ? 0 : size(spec.m * spec.n < 4000 ? 10 * most : most);
  for (std::optional<Dims>* batch : {&spec.a_batch, &spec.b_batch}) {
    Dims& axes = batch->emplace();
    const std::size_t first = dice.one_in(4) ? dice.between(0, static_cast<int>(spec.batch.size())) : 0;
    for (std::size_t axis = first; axis < spec.batch.size(); ++axis) {
      axes.push_back(dice.one_in(3) ? 1 : spec.batch[axis]);
    }
  }
}

void draw_epilogue(GemmCase& spec, Dice& dice) {
  spec.alpha = dice.one_of({1.0F, 1.0F, -2.0F, 0.125F});
  spec.beta = dice.one_of({1.0F, 0.0F, -0.5F});
  spec.factors_on_device = dice.one_in(4);
  spec.c_is_out = dice.one_in(4);
  if (!spec.c_is_out && dice.one_in(2)) spec.c = random_storage(dice);
  spec.bias = dice.one_of({Along::nothing, Along::rows, Along::columns});
  spec.a_scale = dice.one_in(4);
  spec.b_scale = dice.one_in(4);
  if (dice.one_in(2)) spec.activation = static_cast<Activation>(dice.between(1, 5));
}

GemmCase random_case(Dice& dice) {
  GemmCase spec;
  draw_sizes(spec, dice);
  spec.dtype = dice.one_of({DType::bf16, DType::f16, DType::f32, DType::i8});
  // Products of random bytes are too large for f16.
  spec.out = dice.one_of({DType::bf16, DType::f32, spec.dtype == DType::i8 ? DType::i32 : DType::f16});
  for (Storage* storage : {&spec.a, &spec.b, &spec.d}) *storage = random_storage(dice);
  if (spec.out != DType::i32 && !dice.one_in(3)) draw_epilogue(spec, dice);
  spec.options = {.max_sms = dice.one_of({0, 0, 1, 3, 4}),
                  .batch_invariant = dice.one_in(8),
                  .math = dice.one_of({Math::exact, Math::tf32, Math::tf32x3}),
                  .constant_weights = dice.one_in(3),
                  .dependent_launch = !dice.one_in(5),
                  .engine = dice.one_of(
                      {Engine::automatic, Engine::automatic, Engine::wgmma, Engine::mma, Engine::simt})};
  if (dice.one_in(2)) spec.options.specialize = Sizes{dice.one_in(2), dice.one_in(2), dice.one_in(2)};
  return spec;
}

/// Drops an engine that cannot take the case, and pins half of the cases to any kernel that can.
void settle_kernel(GemmCase& spec, Dice& dice) {
  const GemmTrial trial(spec, Data::integers);
  try {
    const std::vector<Plan> plans =
        candidates(problem(trial.operation(), trial.options()), backend_target(), 10'000, &shared_runtime());
    if (dice.one_in(2))
      spec.options.config = plans[dice.between(0, static_cast<int>(plans.size()) - 1)].config();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    spec.options.engine = Engine::automatic;
  }
}

class RandomCalls : public ::testing::TestWithParam<int> {};

TEST_P(RandomCalls, AgreeWithTheReference) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    GemmCase spec = random_case(dice);
    spec.seed = seed;
    settle_kernel(spec, dice);
    EXPECT_NO_THROW(EXPECT_TRUE(is_correct(spec)));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomCalls, ::testing::Range(0, kSeeds.shards));

}  // namespace
}  // namespace jitgemm::testing
