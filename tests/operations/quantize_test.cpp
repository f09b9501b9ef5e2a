// quantize(), bit for bit.
#include <array>
#include <cmath>
#include <limits>

#include "operations/contract.hpp"
#include "operations/fixtures.hpp"
#include "operations/quantize_case.hpp"
#include "operations/seeds.hpp"
#include "support/dice.hpp"

namespace jitgemm::testing {
namespace {

using Order = Storage::Order;

constexpr std::array kExtents{Extent::tensor,    Extent::row,          Extent::column,
                              Extent::row_block, Extent::column_block, Extent::square_block};

class EachScaling : public ::testing::TestWithParam<Extent> {};

TEST_P(EachScaling, IsExactOnRaggedAlignedMatrices) {
  for (const Dims& shape : {Dims{1, 16}, Dims{128, 256}, Dims{131, 400}, Dims{2, 3, 37, 144}})
    EXPECT_TRUE(quantizes_exactly({.shape = shape, .scaling = GetParam()}));
}

TEST_P(EachScaling, IsExactAtOddSizes) {
  for (const Dims& shape : {Dims{1, 1}, Dims{70, 1}, Dims{1, 129}, Dims{129, 257}, Dims{3, 17, 33}})
    EXPECT_TRUE(quantizes_exactly({.shape = shape, .scaling = GetParam(), .in = DType::f16}));
}

TEST_P(EachScaling, ReadsF32AndWritesItsTranspose) {
  EXPECT_TRUE(quantizes_exactly({.shape = {2, 150, 264},
                                 .scaling = GetParam(),
                                 .in = DType::f32,
                                 .out = DType::e5m2,
                                 .power_of_two = true,
                                 .out_storage = kAlignedColumns,
                                 .scale_storage = kAlignedColumns}));
}

TEST_P(EachScaling, ReadsAColumnMajorInput) {
  EXPECT_TRUE(quantizes_exactly({.shape = {272, 131},
                                 .scaling = GetParam(),
                                 .in_storage = kAlignedColumns,
                                 .out_storage = kAlignedColumns}));
}

TEST_P(EachScaling, LetsOneBlockTakeEveryTile) {
  EXPECT_TRUE(quantizes_exactly({.shape = {2, 260, 272},
                                 .scaling = GetParam(),
                                 .out_storage = kAlignedColumns,
                                 .options = {.max_sms = 1}}));
}

std::string name_from_scaling(const ::testing::TestParamInfo<Extent>& info) {
  return std::array{"tensor", "row", "column", "1x128", "128x1", "128x128"}.at(info.index);
}

INSTANTIATE_TEST_SUITE_P(Quantize, EachScaling, ::testing::ValuesIn(kExtents), name_from_scaling);

/// Each block of 128 x 128 is of one kind, so every scaling by blocks meets each kind by itself.
double special_value(std::int64_t row, std::int64_t column) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double sign = (row + column) % 2 == 0 ? 1 : -1;
  const double ordinary = sign * static_cast<double>(1 + (row * 7 + column) % 61);
  const bool is_chosen = (row * 5 + column) % 251 == 0;
  switch (column / 128) {
    case 0: return sign * 0.0;
    case 1: return is_chosen ? std::nan("") : ordinary;
    case 2: return is_chosen ? sign * kInfinity : ordinary;
    case 3: return std::ldexp(ordinary, -133);  // Subnormal in bf16 and f32.
    case 4: return std::ldexp(ordinary, -24);   // Subnormal in f16.
    case 5: return std::ldexp(ordinary, 122);   // Near the largest float.
    default:
      return is_chosen ? 1000 : std::ldexp(ordinary, -static_cast<int>(row % 32));  // Subnormal results.
  }
}

TEST(Quantize, KeepsToTheRuleForSpecialValues) {
  for (const Extent scaling : kExtents)
    EXPECT_TRUE(quantizes_exactly({.shape = {40, 7 * 128}, .scaling = scaling, .value = special_value}));
}

TEST(Quantize, KeepsToTheRuleForSpecialValuesInOtherTypes) {
  const auto is_exact = [](DType in, DType out, DType scale, float floor) {
    return quantizes_exactly({.shape = {40, 7 * 128},
                              .in = in,
                              .out = out,
                              .scale = scale,
                              .floor = floor,
                              .value = special_value});
  };
  EXPECT_TRUE(is_exact(DType::f16, DType::e5m2, DType::f32, 1e-30F));
  EXPECT_TRUE(is_exact(DType::f32, DType::e4m3, DType::e8m0, 1e-30F));
  EXPECT_TRUE(is_exact(DType::f32, DType::i8, DType::f32, 1e-10F));
  EXPECT_TRUE(is_exact(DType::bf16, DType::i8, DType::e8m0, 100));
}

TEST(Quantize, RoundsEveryHalfPrecisionValueUnderAScaleOfOne) {
  for (const DType out : {DType::e4m3, DType::e5m2, DType::i8}) {
    const float largest = out == DType::e4m3 ? 448 : out == DType::e5m2 ? 57344 : 127;
    const auto value = [&](std::int64_t row, std::int64_t column) {
      const double each = decode(DType::f16, static_cast<std::uint32_t>(row * 256 + column));
      return std::abs(each) <= largest ? each : 0;
    };
    EXPECT_TRUE(quantizes_exactly(
        {.shape = {256, 256}, .in = DType::f16, .out = out, .floor = largest, .value = value}));
  }
}

TEST(Quantize, FindsTheLargestOfARowThatItsBlockCannotHold) {
  constexpr std::int64_t kColumns = 1600;
  const auto value = [](std::int64_t row, std::int64_t column) {
    return column == row * 123 % kColumns ? -100.0 - static_cast<double>(row)
                                          : static_cast<double>(column % 17);
  };
  EXPECT_TRUE(quantizes_exactly(
      {.shape = {14, kColumns}, .scaling = Extent::row, .options = {.config = "32x2"}, .value = value}));
}

TEST(Quantize, GivesTheSameBitsWithEachCandidate) {
  for (const Extent scaling : {Extent::row_block, Extent::column_block, Extent::row}) {
    QuantizeTrial trial({.shape = {140, 1040}, .scaling = scaling});
    // The emulator compiles slowly, so it takes every seventh.
    const std::vector<Plan> plans =
        candidates(problem(trial.operation()), backend_target(), 64, &shared_runtime());
    ASSERT_GE(plans.size(), 6);
    for (std::size_t i = 0; i < plans.size(); i += on_emulator() ? 7 : 1) {
      trial.refill();
      plans[i].run(trial.operation());
      EXPECT_TRUE(trial.verify()) << plans[i].config();
    }
  }
}

TEST(Quantize, ReplaysBothPassesInAGraph) {
  for (const Extent scaling : {Extent::tensor, Extent::column}) {
    QuantizeTrial trial({.shape = {300, 400}, .scaling = scaling});
    const Stream stream;
    const Graph graph(stream,
                      [&] { quantize(trial.operation(), {.stream = stream.get()}, trial.options()); });
    for (int replay = 0; replay < 2; ++replay) {
      trial.refill();
      graph.launch(stream);
      EXPECT_TRUE(trial.verify());
    }
  }
}

TEST(Quantize, RunsOnBareBuffers) {
  const QuantizeTrial trial({.shape = {8, 400}, .scale_storage = {.order = Order::columns}});
  const Quantize operation = trial.operation();
  plan(Problem::parse(R"({"op": "quantize", "m": 8, "n": 400})"), backend_target(), &shared_runtime())
      .run({const_cast<void*>(operation.in.data), operation.out.data, operation.scale.values.data});
  EXPECT_TRUE(trial.verify());
}

TEST(Quantize, LeavesTheScaleOfAnEmptyInputAlone) {
  const Tensor scale(DType::f32, {1});
  quantize({{nullptr, DType::bf16, {0, 128}}, {nullptr, DType::e4m3, {0, 128}}, {scale.view()}}, {},
           {.runtime = &shared_runtime()});
  EXPECT_TRUE(std::isnan(scale.read().front()));
}

using LargeQuantize = OnGpu;

TEST_F(LargeQuantize, IsExactOverManyWaves) {
  for (const Extent scaling : kExtents)
    EXPECT_TRUE(quantizes_exactly({.shape = {2051, 7168}, .scaling = scaling}));
}

QuantizeCase random_case(Dice& dice) {
  const auto storage = [&] {
    if (dice.one_in(3)) return dice.one_of({kAlignedRows, kAlignedColumns});
    return Storage{
        dice.one_of({Order::rows, Order::columns, Order::strided, Order::reversed, Order::interleaved}),
        dice.one_of({0, 3, Storage::kToAlign}), dice.one_of({0, 0, 1})};
  };
  const auto size = [&] {
    return dice.one_in(2) ? 8 * dice.between(1, 40) : dice.one_of({1, dice.between(2, 300)});
  };
  return {.shape = {dice.between(1, 2), dice.between(1, 3), size(), size()},
          .scaling = kExtents.at(dice.between(0, kExtents.size() - 1)),
          .in = dice.one_of({DType::bf16, DType::f16, DType::f32}),
          .out = dice.one_of({DType::e4m3, DType::e5m2, DType::i8}),
          .scale = dice.one_of({DType::f32, DType::e8m0}),
          .power_of_two = dice.one_in(3),
          .in_storage = storage(),
          .out_storage = storage(),
          .scale_storage = storage(),
          .options = {.max_sms = dice.one_of({0, 3}), .dependent_launch = dice.one_in(2)}};
}

constexpr Seeds kSeeds{.shards = 6, .emulated = 4, .on_gpu = 4};

class RandomQuantize : public ::testing::TestWithParam<int> {};

TEST_P(RandomQuantize, IsExact) {
  for (const int seed : kSeeds.of_shard(GetParam())) {
    Dice dice(seed);
    EXPECT_TRUE(quantizes_exactly(random_case(dice))) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomQuantize, ::testing::Range(0, kSeeds.shards));

using QuantizeCapture = WithColdCache;

TEST_F(QuantizeCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  expect_first_calls_to_replay<QuantizeTrial>(QuantizeCase{.shape = {40, 256}, .scaling = Extent::tensor});
}

}  // namespace
}  // namespace jitgemm::testing
