// permute_weights(), element by element.
#include "operations/contract.hpp"
#include "support/dice.hpp"
#include "support/permuted.hpp"

namespace jitgemm::testing {
namespace {

using Order = Storage::Order;

Options on_backend(int max_sms = 0) { return {.runtime = &shared_runtime(), .max_sms = max_sms}; }

std::vector<double> fill_at_random(Tensor& tensor) {
  Dice dice(1);
  return tensor.fill([&] { return dice.between(-1270, 1270) / 10.0; });
}

void check_both_ways(DType dtype, const Dims& shape, WeightOrder order, const Storage& storage = {},
                     int max_sms = 0) {
  Tensor plain(dtype, shape, storage);
  const Tensor packed(dtype, shape);
  const std::vector<double> values = fill_at_random(plain);
  const PermuteWeights operation{plain.view(), packed.view(), order};
  SCOPED_TRACE(problem(operation).to_json());
  permute_weights(operation, {}, on_backend(max_sms));
  EXPECT_TRUE(packed.read() == permuted(values, shape[shape.size() - 1], dtype, order));
  plain.poison();
  permute_weights({packed.view(), plain.view(), order, true}, {}, on_backend(max_sms));
  EXPECT_TRUE(plain.read() == values);
  EXPECT_TRUE(plain.guards_are_intact() && packed.guards_are_intact());
}

TEST(PermuteWeights, FollowsEachOrderForEachSizeOfElement) {
  check_both_ways(DType::bf16, {3, 48, 160}, WeightOrder::permuted_16);
  check_both_ways(DType::f16, {2, 64, 272}, WeightOrder::permuted_32, {.padding = Storage::kToAlign});
  check_both_ways(DType::e4m3, {96, 320}, WeightOrder::permuted_16);
  check_both_ways(DType::i8, {2, 32, 288}, WeightOrder::permuted_32);
}

TEST(PermuteWeights, TakesAnyWholeNumberOfChunksOnAnyNumberOfSms) {
  for (const int depth : {8, 24, 136})
    check_both_ways(DType::bf16, {5, 32, depth}, WeightOrder::permuted_16, {}, 1);
}

TEST(PermuteWeights, TakesPlainWeightsWithAnyStrides) {
  for (const Storage& storage : {Storage{.padding = 1}, {.offset = 1}, {Order::columns}, {Order::reversed}}) {
    check_both_ways(DType::bf16, {2, 32, 40}, WeightOrder::permuted_16, storage);
    check_both_ways(DType::i8, {2, 32, 48}, WeightOrder::permuted_32, storage);
  }
}

TEST(PermuteWeights, RunsFromItsJsonForm) {
  Tensor plain(DType::bf16, {2, 32, 40}, {.padding = 1});
  const Tensor packed(DType::bf16, {2, 32, 40});
  const std::vector<double> expected =
      permuted(fill_at_random(plain), 40, DType::bf16, WeightOrder::permuted_16);
  const PermuteWeights operation{plain.view(), packed.view()};
  const Plan planned =
      plan(Problem::parse(problem(operation).to_json()), backend_target(), &shared_runtime());
  EXPECT_EQ(planned.problem().operands()[0].strides, plain.view().strides);
  planned.run({plain.view().data, packed.view().data});
  EXPECT_TRUE(packed.read() == expected);
  packed.poison();
  planned.run(operation);
  EXPECT_TRUE(packed.read() == expected);
}

using PermuteCapture = WithColdCache;

TEST_F(PermuteCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  for (const bool on_disk : {false, true}) {
    Runtime runtime(settings);
    const Stream stream;
    Tensor plain(DType::bf16, {2, 32, 40});
    const Tensor packed(DType::bf16, {2, 32, 40});
    const Graph graph(stream, [&] {
      permute_weights({plain.view(), packed.view()}, {stream.get()}, {.runtime = &runtime});
    });
    EXPECT_EQ(runtime.statistics().compiles == 0, on_disk);
    const std::vector<double> values = fill_at_random(plain);
    graph.launch(stream);
    EXPECT_TRUE(packed.read() == permuted(values, 40, DType::bf16, WeightOrder::permuted_16));
  }
}

TEST(PermuteWeights, LaunchesNothingForNoExperts) {
  const Output none{nullptr, DType::bf16, {0, 16, 8}};
  EXPECT_NO_THROW(permute_weights({none, none}, {}, on_backend()));
  EXPECT_TRUE(
      plan(problem(PermuteWeights{none, none}), backend_target(), &shared_runtime()).kernels().empty());
}

TEST(PermuteWeights, NamesTheRuleThatACallBreaks) {
  const Tensor in(DType::bf16, {2, 16, 16});
  const Tensor out(DType::bf16, {2, 16, 16});
  const auto expect_refusal = [&](const char* words, const std::function<void(PermuteWeights&)>& change) {
    PermuteWeights operation{in.view(), out.view()};
    change(operation);
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { permute_weights(operation, {}, on_backend()); }),
                HasSubstr(words));
  };
  expect_refusal("must be like in", [](auto& call) { call.out.dtype = DType::f16; });
  expect_refusal("weights are f32", [](auto& call) { call.in.dtype = call.out.dtype = DType::f32; });
  expect_refusal("set inverse", [](auto& call) { call.order = WeightOrder::plain; });
  expect_refusal("multiples of 32 x 8", [](auto& call) { call.order = WeightOrder::permuted_32; });
  expect_refusal("multiples of 16 x 8", [](auto& call) { call.in.shape[2] = call.out.shape[2] = 12; });
  expect_refusal("must be packed", [](auto& call) { call.in.shape[2] = call.out.shape[2] = 8; });
  expect_refusal("memory of its own", [](auto& call) { call.in = call.out; });
}

}  // namespace
}  // namespace jitgemm::testing
