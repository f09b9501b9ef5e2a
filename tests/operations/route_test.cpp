// route() against its rule, worked out in fp64 by sorting.
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

#include "operations/contract.hpp"
#include "operations/seeds.hpp"
#include "support/dice.hpp"

namespace jitgemm::testing {
namespace {

using Order = Storage::Order;
using Values = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// A score is a few approximate operations on an exponent of up to 32, whose own rounding counts that many
/// times. Two biased scores that differ by less may come in either order.
constexpr double kScoreError = 0x1p-18;

struct RouteCase {
  int tokens = 9, experts = 8, topk = 2;
  Route rule = {};  ///< Without its views.
  DType dtype = DType::bf16;
  std::optional<DType> bias = {};
  Storage storage = {};
  Options options = {};
  Values logits = {}, biases = {};  ///< Random if they are left out.
};

class Reference {
 public:
  Reference(const RouteCase& spec, const Values& logits, const Values& bias)
      : spec_(spec), scores_(logits), choices_(logits) {
    for (double& score : scores_)
      score = spec.rule.scoring == Scoring::softmax ? std::exp(score) : 1 / (1 + std::exp(-score));
    if (spec.rule.scoring == Scoring::softmax) normalize(scores_);
    for (std::size_t i = 0; i < bias.size(); ++i) choices_[i] = scores_[i] + bias[i];
    if (spec.rule.groups > 1) drop_groups();
    for (const int id : best_of(choices_, spec.topk)) {
      ids.push_back(id);
      weights.push_back(scores_[id]);
    }
    if (spec.rule.renormalize) normalize(weights);
    for (double& weight : weights) weight *= spec.rule.factor;
  }

  Values ids, weights;
  bool is_too_close_to_call = false;

 private:
  static void normalize(Values& values) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    for (double& value : values) value /= sum;
  }

  std::vector<int> best_of(const Values& values, int count) {
    std::vector<int> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](int i) { return values[i]; });
    for (int i = 0; spec_.bias && i < count && i + 1 < std::ssize(order); ++i) {
      const double gap = values[order[i]] - values[order[i + 1]];
      is_too_close_to_call |= gap > 0 && gap < kScoreError * std::abs(values[order[i]]);
    }
    order.resize(count);
    return order;
  }

  void drop_groups() {
    const int size = spec_.experts / spec_.rule.groups;
    Values ratings;
    for (auto first = choices_.begin(); first != choices_.end(); first += size) {
      Values group(first, first + size);
      std::ranges::sort(group, std::greater{});
      ratings.push_back(group[0] + (spec_.bias && size > 1 ? group[1] : 0));
    }
    const std::vector<int> kept = best_of(ratings, spec_.rule.kept_groups);
    for (int expert = 0; expert < spec_.experts; ++expert) {
      if (std::ranges::count(kept, expert / size) == 0) choices_[expert] = -kInfinity;
    }
  }

  const RouteCase& spec_;
  Values scores_, choices_;
};

struct RouteTrial {
  explicit RouteTrial(RouteCase its_case) : spec(std::move(its_case)) {
    spec.options.runtime = &shared_runtime();
    spec.logits = fill(logits, spec.logits, 2);
    if (spec.bias) spec.biases = fill(bias, spec.biases, 0.1);
    operation.logits = logits.view();
    operation.ids = ids.view();
    operation.weights = weights.view();
    if (spec.bias) operation.bias = bias.view();
  }

  Values fill(Tensor& tensor, const Values& given, double deviation) {
    std::size_t i = 0;
    return tensor.fill(
        [&] { return given.empty() ? std::normal_distribution(0.0, deviation)(random) : given.at(i++); });
  }

  void run() const { route(operation, {}, spec.options); }

  void check() const {
    const auto row = [](const Values& all, std::ptrdiff_t index, int length) {
      return Values(all.begin() + index * length, all.begin() + (index + 1) * length);
    };
    SCOPED_TRACE(problem(operation).to_json());
    const Values all_ids = ids.read();
    const Values all_weights = weights.read();
    int judged = 0;
    for (int token = 0; token < spec.tokens; ++token) {
      const Reference expected(spec, row(spec.logits, token, spec.experts), spec.biases);
      if (expected.is_too_close_to_call) continue;
      ++judged;
      ASSERT_EQ(row(all_ids, token, spec.topk), expected.ids) << "token " << token;
      for (int slot = 0; slot < spec.topk; ++slot) {
        const double weight = expected.weights[slot];
        ASSERT_NEAR(all_weights[token * spec.topk + slot], weight, std::abs(weight) * kScoreError)
            << "token " << token;
      }
    }
    EXPECT_GT(judged, spec.tokens / 2);
    EXPECT_TRUE(ids.guards_are_intact() && weights.guards_are_intact());
  }

  RouteCase spec;
  std::mt19937 random{static_cast<unsigned>(spec.experts)};
  Tensor logits{spec.dtype, {spec.tokens, spec.experts}, spec.storage};
  Tensor bias{spec.bias.value_or(DType::f32), {spec.experts}, spec.storage};
  Tensor ids{DType::i32, {spec.tokens, spec.topk}, spec.storage};
  Tensor weights{DType::f32, {spec.tokens, spec.topk}, spec.storage};
  Route operation = spec.rule;
};

void check(const RouteCase& spec) {
  const RouteTrial trial(spec);
  trial.run();
  trial.check();
}

constexpr Route kDeepSeek{
    .scoring = Scoring::sigmoid, .groups = 8, .kept_groups = 4, .renormalize = true, .factor = 2.5};

TEST(Route, ServesTheRoutersOfKnownModels) {
  check({.experts = 8, .topk = 2, .rule = {.renormalize = true}});
  check({.experts = 128, .topk = 8, .dtype = DType::f16});
  check({.experts = 16, .topk = 1, .rule = {.scoring = Scoring::sigmoid}});
  check({.experts = 160, .topk = 6, .rule = {.groups = 8, .kept_groups = 3, .factor = 16}});
  check(
      {.tokens = 33, .experts = 256, .topk = 8, .rule = kDeepSeek, .dtype = DType::f32, .bias = DType::f32});
}

TEST(Route, TakesMoreExpertsThanRegistersHoldAndMoreSlotsThanLanes) {
  check({.tokens = 3, .experts = 513, .topk = 5});
  check({.tokens = 3, .experts = 1000, .topk = 70, .rule = kDeepSeek, .bias = DType::bf16});
  check({.tokens = 3, .experts = 64, .topk = 64, .rule = {.renormalize = true}});
  check({.experts = 1, .topk = 1});
}

TEST(Route, BreaksTiesTowardTheLowerIndex) {
  Dice dice(1);
  RouteCase spec{.experts = 96, .topk = 8, .rule = {.groups = 4, .kept_groups = 2}};
  for (int i = 0; i < spec.tokens * spec.experts; ++i)
    spec.logits.push_back(dice.one_in(20) ? 1 : dice.one_of({0.0, -0.0, -1.0}));
  check(spec);
  spec.rule.scoring = Scoring::sigmoid;
  spec.bias = DType::f32;
  spec.biases.assign(spec.experts, -2);
  check(spec);
}

TEST(Route, TellsApartLogitsWhoseScoresRoundAlike) {
  check({.tokens = 1, .experts = 4, .rule = {.scoring = Scoring::sigmoid}, .logits = {20, 30, 0, 25}});
}

TEST(Route, GivesDistinctIdsAndFiniteWeightsWhateverTheLogits) {
  RouteCase spec{.tokens = 4, .experts = 4, .rule = {.renormalize = true}, .dtype = DType::f32};
  spec.logits = {kNan, 1,         kNan, 1,         kNan,  kNan, -kInfinity, kNan,
                 0,    kInfinity, 1,    kInfinity, -3e38, 0,    3e38,       kNan};
  const Values ids{1, 3, 0, 1, 1, 3, 2, 1};
  const auto expect = [&](const Values& weights) {
    const RouteTrial trial(spec);
    trial.run();
    EXPECT_EQ(trial.ids.read(), ids);
    EXPECT_THAT(trial.weights.read(), ::testing::Pointwise(::testing::DoubleNear(kScoreError), weights));
  };
  expect({0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 1, 0});
  spec.rule.scoring = Scoring::sigmoid;
  expect({0.5, 0.5, 0, 0, 0.5, 0.5, 2.0 / 3, 1.0 / 3});
}

TEST(Route, RunsFromItsJsonForm) {
  const RouteTrial trial({.experts = 32,
                          .topk = 4,
                          .rule = {.groups = 4, .kept_groups = 2, .renormalize = true},
                          .bias = DType::f16});
  const std::string json = problem(trial.operation).to_json();
  const Plan planned = plan(Problem::parse(json), backend_target(), &shared_runtime());
  EXPECT_EQ(planned.problem().to_json(), json);
  planned.run(
      {trial.logits.view().data, trial.ids.view().data, trial.weights.view().data, trial.bias.view().data});
  trial.check();
  trial.ids.poison();
  planned.run(trial.operation);
  trial.check();

  Route other = trial.operation;
  other.renormalize = false;
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { planned.run(other); }),
              HasSubstr("plan its own problem"));
}

using RouteCapture = WithColdCache;

TEST_F(RouteCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  for (const bool on_disk : {false, true}) {
    Runtime runtime(settings);
    const Stream stream;
    const RouteTrial trial({});
    const Graph graph(stream, [&] { route(trial.operation, {stream.get()}, {.runtime = &runtime}); });
    EXPECT_EQ(runtime.statistics().compiles == 0, on_disk);
    trial.ids.poison();
    graph.launch(stream);
    trial.check();
  }
}

TEST(Route, LaunchesNothingForNoTokens) {
  const Route empty{
      {nullptr, DType::bf16, {0, 8}}, {nullptr, DType::i32, {0, 2}}, {nullptr, DType::f32, {0, 2}}};
  EXPECT_NO_THROW(route(empty, {}, {.runtime = &shared_runtime()}));
  EXPECT_TRUE(plan(problem(empty), backend_target(), &shared_runtime()).kernels().empty());
}

TEST(Route, NamesTheRuleThatACallBreaks) {
  const RouteTrial trial({.bias = DType::f32});
  const auto expect_refusal = [&](const char* words, const std::function<void(Route&)>& change) {
    Route operation = trial.operation;
    change(operation);
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { route(operation, {}, trial.spec.options); }),
                HasSubstr(words));
  };
  expect_refusal("logits is i8", [](Route& call) { call.logits.dtype = DType::i8; });
  expect_refusal("ids is f32", [](Route& call) { call.ids.dtype = DType::f32; });
  expect_refusal("must be [9, top k]", [](Route& call) { call.ids.shape[0] = 8; });
  expect_refusal("the shape of ids", [](Route& call) { call.weights.shape[1] = 1; });
  expect_refusal("memory of its own", [](Route& call) { call.weights.data = call.ids.data; });
  expect_refusal("one value for each expert", [](Route& call) { call.bias.shape[0] = 7; });
  expect_refusal("divide the 8 experts", [](Route& call) { call.groups = 3; });
  expect_refusal("kept_groups is 2", [](Route& call) { call.kept_groups = 2; });
  expect_refusal("only 1 experts in the kept groups", [](Route& call) { call.groups = 8; });
  expect_refusal("factor is nan", [](Route& call) { call.factor = NAN; });
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { route(trial.operation, {}, {.config = "128x4"}); }),
              HasSubstr("128x4"));
}

constexpr Seeds kSeeds{.shards = 2, .emulated = 3, .on_gpu = 10};

class RandomRoute : public ::testing::TestWithParam<int> {};

TEST_P(RandomRoute, AgreesWithTheReference) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    RouteCase spec{.tokens = dice.between(5, 20),
                   .dtype = dice.one_of({DType::bf16, DType::f16, DType::f32})};
    spec.rule = {.scoring = dice.one_of({Scoring::softmax, Scoring::sigmoid}),
                 .groups = dice.one_of({1, 2, 5, 32}),
                 .renormalize = dice.one_in(2),
                 .factor = dice.one_of({1.0F, -0.3F})};
    spec.rule.kept_groups = dice.between(1, spec.rule.groups);
    const int group_size = dice.one_in(4) ? 1 : dice.between(1, 640 / spec.rule.groups);
    spec.experts = group_size * spec.rule.groups;
    spec.topk = dice.between(1, std::min(group_size * spec.rule.kept_groups, 40));
    if (dice.one_in(2)) spec.bias = dice.one_of({DType::bf16, DType::f16, DType::f32});
    spec.storage = {dice.one_of({Order::rows, Order::columns, Order::strided, Order::reversed}),
                    dice.between(0, 3), dice.between(0, 1)};
    spec.options.max_sms = dice.between(0, 2);
    check(spec);
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomRoute, ::testing::Range(0, kSeeds.shards));

}  // namespace
}  // namespace jitgemm::testing
