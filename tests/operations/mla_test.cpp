// What mla_decode() computes, on each kernel.
#include <algorithm>
#include <cmath>

#include "operations/contract.hpp"
#include "operations/seeds.hpp"
#include "operations/skeletons.hpp"
#include "support/dice.hpp"
#include "support/mla_case.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;
using enum KeyChoice;

class Mla : public OnEachSkeleton {
 protected:
  static MlaCase here(MlaCase spec) {
    spec.options.engine = GetParam();
    return spec;
  }
  static ::testing::AssertionResult is_right_here(const MlaCase& spec) { return is_right(here(spec)); }

  static std::vector<double> results_of(const MlaCase& spec) {
    const MlaTrial trial(here(spec));
    trial.run();
    EXPECT_TRUE(trial.verify());
    return trial.results();
  }
};

/// Each pair of queries' type and cache that exists.
const std::array<MlaCase, 5>& formats() {
  static const std::array<MlaCase, 5> all{
      {{}, {.dtype = f16}, {.dtype = e4m3}, {.format = CacheFormat::e4m3}, {.format = CacheFormat::packed}}};
  return all;
}

TEST_P(Mla, TakesEachFormat) {
  for (const MlaCase& spec : formats()) EXPECT_TRUE(is_right_here(spec));
  EXPECT_TRUE(is_right_here({.dtype = e4m3, .out = f16}));
}

TEST_P(Mla, TakesTheScaleOfTheQueriesFromTheDevice) {
  for (MlaCase spec : formats()) {
    spec.device_scale = DeviceScale::of_queries;
    EXPECT_TRUE(is_right_here(spec));
  }
}

TEST_P(Mla, GivesEmptySequencesZerosAsLengthsChangeBetweenReplays) {
  for (const DType dtype : {bf16, e4m3}) {
    const Stream stream;
    MlaTrial trial(here({.lengths = {700, 1, 64, 65, 9}, .dtype = dtype}));
    const Graph graph(stream, [&] { trial.run({stream.get()}); });
    for (const std::vector<int>& lengths :
         {std::vector{0, 1, 64, 65, 0}, {0, 0, 0, 0, 0}, {700, 0, 63, 65, 9}, {640, -5, 1, 2, 3}}) {
      trial.set_lengths(lengths);
      trial.poison();
      graph.launch(stream);
      EXPECT_TRUE(trial.verify()) << lengths.front();
    }
  }
  // Here the entries of the table beyond each length are -1 or wild too.
  for (MlaCase spec : formats()) {
    for (const std::vector<int>& lengths : {std::vector{0, 1, 64, 65, 0}, {0, 0, 0, 0, 0}}) {
      spec.lengths = lengths;
      EXPECT_TRUE(is_right_here(spec));
    }
  }
}

TEST_P(Mla, IsNotChangedByDeadSlots) {
  for (MlaCase spec : formats()) {
    spec.lengths = {1, 13, 65};
    const std::vector<double> among_nans = results_of(spec);
    spec.dead_is_zero = true;
    EXPECT_TRUE(results_of(spec) == among_nans);
  }
}

TEST_P(Mla, PassesOnANanInALiveKeyToItsOwnSequence) {
  for (MlaCase spec : formats()) {
    spec.lengths = {130, 5};
    spec.has_nan_key = true;
    spec.splits = spec.dtype == f16 ? 1 : 2;
    const MlaTrial trial(here(spec));
    MlaDecode operation = trial.operation();
    // Each sequence's output starts as what it must not end as.
    Tensor written(operation.out.dtype, operation.out.shape);
    written.fill([&, index = 0]() mutable { return index++ < written.count() / 2 ? 0 : NAN; });
    operation.out = written.view();
    mla_decode(operation, {}, trial.options());
    const std::vector<double> out = written.read();
    const auto is_nan = [](double value) { return std::isnan(value); };
    EXPECT_TRUE(std::all_of(out.begin(), out.begin() + std::ssize(out) / 2, is_nan));
    EXPECT_TRUE(std::none_of(out.begin() + std::ssize(out) / 2, out.end(), is_nan));
  }
}

TEST_P(Mla, TakesAnyNumberOfHeads) {
  for (const int heads : {1, 4, 8, 12, 16, 20, 64, 96, 128})
    EXPECT_TRUE(is_right_here({.lengths = {200, 200, 200}, .heads = heads})) << heads;
}

TEST_P(Mla, TakesAnyPageSize) {
  for (const int page : {1, 16, 32, 48, 64, 100, 128, 256})
    EXPECT_TRUE(is_right_here({.lengths = {1000, 613}, .page = page, .choice = shared_pages})) << page;
}

TEST_P(Mla, HidesLaterQueriesIfAsked) {
  // Some queries see nothing, and for some the last block, which may be a piece, is all hidden.
  MlaCase spec{.lengths = {2, 65, 130, 33, 64}, .queries = 4, .heads = 20};
  EXPECT_TRUE(is_right_here(spec));
  spec.splits = 3;
  EXPECT_TRUE(is_right_here(spec));
  spec.causal = false;
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Mla, TakesSeveralKvHeads) {
  EXPECT_TRUE(is_right_here({.queries = 2, .heads = 15, .kv_heads = 3}));
  EXPECT_TRUE(is_right_here({.heads = 160, .kv_heads = 2, .page = 16, .dtype = e4m3}));
  EXPECT_TRUE(is_right_here({.heads = 8, .kv_heads = 8, .format = CacheFormat::packed}));
}

TEST_P(Mla, TakesOtherWidths) {
  EXPECT_TRUE(is_right_here({.latent = 256, .rope = 32}));
  EXPECT_TRUE(is_right_here({.rope = 0}));
  EXPECT_TRUE(is_right_here({.heads = 4, .kv_heads = 2, .latent = 128, .rope = 16, .dtype = f16}));
  EXPECT_TRUE(is_right_here({.latent = 384, .rope = 128, .dtype = e4m3}));
  EXPECT_TRUE(is_right_here({.latent = 128, .dtype = e4m3}));
  EXPECT_TRUE(is_right_here({.rope = 32, .format = CacheFormat::packed}));
}

TEST_P(Mla, FollowsIndexLists) {
  for (MlaCase spec : formats()) {
    spec.lengths = {150, 0, 64};
    spec.queries = 2;
    spec.choice = spec.dtype == bf16 ? lists : counted_lists;
    EXPECT_TRUE(is_right_here(spec));
  }
  EXPECT_TRUE(is_right_here({.lengths = {300, 1},
                             .heads = 128,
                             .page = 48,
                             .format = CacheFormat::packed,
                             .choice = counted_lists,
                             .has_sinks = true}));
}

TEST_P(Mla, AddsSinksOnceHoweverASequenceIsCut) {
  for (const int splits : {0, 1, 2, 7, 40})
    EXPECT_TRUE(is_right_here({.lengths = {2700, 0, 100}, .has_sinks = true, .splits = splits})) << splits;
}

TEST_P(Mla, SharesOutManySequencesAmongAnyNumberOfSms) {
  Dice dice(1);
  MlaCase spec{.lengths = {}, .heads = 2, .latent = 128};
  for (int sequence = 0; sequence < 150; ++sequence)
    spec.lengths.push_back(dice.between(0, sequence % 50 == 7 ? 3000 : 70));
  for (const int sms : {1, 3, 0}) {
    spec.options.max_sms = sms;
    EXPECT_TRUE(is_right_here(spec)) << sms;
  }
}

TEST_P(Mla, TakesAxesInAnyOrder) {
  EXPECT_TRUE(is_right_here({.queries = 2, .storage = kAlignedRows, .other_storage = kReversed}));
  EXPECT_TRUE(is_right_here(
      {.queries = 2, .kv_heads = 2, .storage = {Storage::Order::interleaved}, .other_storage = kColumns}));
}

TEST_P(Mla, GivesTheSameBitsEachTime) {
  expect_the_same_bits_each_time(MlaTrial(here({.lengths = {5000, 300}})));
}

TEST_P(Mla, IsRightWithEveryKernelThatCanBeChosen) {
  for (MlaCase spec : {MlaCase{.queries = 2, .heads = 64}, {.heads = 128, .dtype = e4m3}, {.page = 1}}) {
    spec.lengths = {450, 0, 1, 130};
    spec.options.max_sms = 4;
    const MlaTrial trial(here(spec));
    Options options = trial.options();
    for (const Plan& candidate :
         candidates(problem(trial.operation(), options), backend_target(), 100, options.runtime)) {
      trial.poison();
      const std::string config = candidate.config();
      options.config = config;
      mla_decode(trial.operation(), {}, options);
      EXPECT_TRUE(trial.verify()) << config;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Mla, kSkeletons, name_from_skeleton);

TEST(MlaCall, TakesAnyStrideAndAlignment) {
  EXPECT_TRUE(is_right({.storage = {.padding = 1, .offset = 1}}));
  EXPECT_TRUE(is_right({.dtype = e4m3, .splits = 2, .storage = kReversed}));
  EXPECT_TRUE(is_right({.format = CacheFormat::packed, .choice = lists, .storage = kStrided}));
}

TEST(MlaCall, TakesWidthsThatWgmmaDoesNot) {
  EXPECT_TRUE(is_right({.latent = 192, .rope = 48}));
  for (const int latent : {128, 256, 384})
    EXPECT_TRUE(is_right({.latent = latent, .format = CacheFormat::packed, .storage = kAlignedRows}))
        << latent;
  EXPECT_TRUE(is_right({.heads = 64, .rope = 128, .format = CacheFormat::packed}));
}

constexpr Seeds kSeeds{.shards = 8, .emulated = 2, .on_gpu = 6};

class RandomAttention : public ::testing::TestWithParam<int> {};

TEST_P(RandomAttention, MatchesTheReference) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    Dice dice(seed);
    MlaCase spec = formats().at(dice.between(0, formats().size() - 1));
    spec.lengths.resize(dice.between(1, 6));
    for (int& length : spec.lengths) length = dice.between(0, dice.one_of({3, 130, 900}));
    spec.queries = dice.one_of({1, 1, 2, 5});
    spec.kv_heads = dice.one_of({1, 1, 2});
    spec.heads = spec.kv_heads * dice.between(1, dice.one_of({16, 70}));
    spec.latent = dice.one_of({512, 512, 256, 128});
    spec.rope = dice.one_of({64, 64, 0, 32});
    spec.page = dice.one_of({1, 8, 24, 64, 64, 192});
    spec.choice = dice.one_of({pages, pages, lists, counted_lists});
    spec.causal = !dice.one_in(3);
    spec.has_sinks = dice.one_in(3);
    spec.splits = dice.one_of({0, 0, 1, 4});
    spec.options.max_sms = dice.one_of({0, 0, 1, 3});
    spec.seed = dice.between(1, 1000);
    spec.device_scale = dice.one_of({DeviceScale::of_cache, DeviceScale::of_queries});
    EXPECT_TRUE(is_right(spec)) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomAttention, ::testing::Range(0, kSeeds.shards));

}  // namespace
}  // namespace jitgemm::testing
