// A schedule reorders the portable main loop, and must leave every bit of the result as it was.
#include "operations/fixtures.hpp"
#include "support/dice.hpp"
#include "support/moe_case.hpp"

namespace jitgemm::testing {
namespace {

using namespace memory_operation;

/// Loads come early, and their stores late.
const std::vector<std::uint8_t> kEveryOperation{
    kGlobalLoadB, kGlobalLoadA | kSharedLoadB, kGlobalLoadB, kSharedLoadA, kGlobalStoreOut, kSharedStoreA,
    kSharedStoreB};

/// One block takes all the tiles, so each but the first follows another. A tile's width cuts both sizes.
MoeCase layer_with(const char* config) {
  return {.hidden = 200, .inter = 136, .dtype = DType::f16, .options = {.max_sms = 1, .config = config}};
}

void expect_same_bits(MoeCase spec, const std::vector<Schedule>& schedules) {
  const auto result = [&] {
    const MoeTrial trial(spec);
    trial.run();
    EXPECT_TRUE(trial.verify());
    return trial.out().read();
  };
  const std::vector<double> expected = result();
  for (const Schedule& schedule : schedules) {
    SCOPED_TRACE(::testing::PrintToString(schedule.interleave) + ::testing::PrintToString(schedule.sequence));
    spec.traits.schedule = schedule;
    EXPECT_TRUE(result() == expected);
  }
}

TEST(MoeSchedule, KeepsTheBitsOnTensorCores) {
  // The second product has more strips than stages, so some are left when the next epilogue begins.
  MoeCase spec = layer_with("sorted/mma-64x128x1-s2-p4x1/mma-64x128x1-s2-p2x2");
  spec.inter = 56;
  expect_same_bits(spec, {{.interleave = false}, {.interleave = true}, {.sequence = kEveryOperation}});
}

TEST(MoeSchedule, KeepsTheBitsWhenStoresAreNamedBeforeTheirLoads) {
  // Odd sizes take the weights through registers on every GPU, and the output out by the element.
  MoeCase spec = layer_with("sorted/mma-32x64x1-s3-p2x1/mma-32x64x1-s3-p2x1");
  spec.hidden = 131, spec.inter = 77;
  expect_same_bits(
      spec,
      {{.sequence = {kSharedStoreA | kSharedStoreB, kGlobalStoreOut, 0, 0, kGlobalLoadA, kGlobalLoadB}}});
}

TEST(MoeSchedule, KeepsTheBitsWithBlockScales) {
  MoeCase spec = layer_with("sorted/simt-32x128x1-s2-p2x1/simt-32x64x1-s2-p2x1");
  if (backend_target().capability() >= 75)
    spec.options.config = "sorted/mma-32x128x1-s2-p2x1/mma-32x64x1-s3-p2x1";
  spec.hidden = spec.inter = 256;
  spec.traits.gating = Gating::gate_only;  // Two products would not fit in the shared memory of sm_75.
  spec.quantized = DType::e4m3;
  spec.scales = ExpertScales::per_block;
  expect_same_bits(spec, {{.sequence = kEveryOperation}});
}

TEST(MoeSchedule, ChangesNoBitOfSimtOrSwappedProducts) {
  expect_same_bits(layer_with("sorted/simt-32x64x1-s2-p2x1/mma-64x16x1-s3-p2x1-swap"),
                   {{.interleave = false, .sequence = kEveryOperation},
                    {.interleave = true, .sequence = {kGlobalLoadA, kSharedLoadB}}});
}

TEST(MoeSchedule, ServesEmptySlotsAndAtomics) {
  for (const char* config :
       {"decode/mma-16x128x1-s2/mma-16x64x1-s3", "sorted/mma-16x128x1-s2/mma-32x64x1-s3"}) {
    MoeCase spec = layer_with(config);
    spec.tokens = 3;
    spec.ids = {0, -1, -1, 3, 2, 0};
    spec.traits.combine = Combine::atomic_f32;
    for (const bool interleave : {false, true}) {
      spec.traits.schedule = {.interleave = interleave};
      EXPECT_TRUE(is_right(spec)) << config << ", interleave " << interleave;
    }
  }
}

TEST(MoeSchedule, MayHaveAnyMasks) {
  constexpr int kSequences = 3, kMostMasks = 16, kAllOperations = 2 * kGlobalStoreOut - 1;
  Dice dice(1);
  std::vector<Schedule> schedules(kSequences);
  for (Schedule& schedule : schedules) {
    schedule.sequence.resize(dice.between(1, kMostMasks));
    for (std::uint8_t& mask : schedule.sequence)
      mask = static_cast<std::uint8_t>(dice.between(0, kAllOperations) & dice.between(0, kAllOperations));
  }
  MoeCase spec = layer_with("sorted/mma-32x32x1-s2-p2x1/mma-32x64x1-s4-p1x2");
  spec.weight_storage.offset = 1;
  expect_same_bits(spec, schedules);
}

}  // namespace
}  // namespace jitgemm::testing
