// The planner's small values: divisors, configs and targets.
#include "ops/gemm/design.hpp"
#include "planner/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ops::gemm::Config;

TEST(Divisor, AgreesWithDivisionBelowTwoToThe31) {
  Dice dice(1);
  std::vector<std::uint32_t> divisors{kLargestSize};
  for (int bits = 0; bits < 31; ++bits) {
    divisors.insert(divisors.end(), {1U << bits, (1U << bits) + 1, (2U << bits) - 1});
    for (int i = 0; i < 100; ++i) divisors.push_back(dice.between(1, kLargestSize >> bits));
  }
  for (const std::uint32_t divisor : divisors) {
    // The multiplier's error grows with the number, and shows first just below a multiple.
    const std::uint32_t last_multiple = kLargestSize / divisor * divisor;
    for (const std::uint32_t number : {0U, divisor - 1, divisor, last_multiple - 1, last_multiple,
                                       0U + kLargestSize, 0U + dice.between(0, kLargestSize)}) {
      const auto [quotient, remainder] = kernels::Divisor::of(divisor).divide(number);
      ASSERT_EQ(std::pair(quotient, remainder), std::pair(number / divisor, number % divisor))
          << number << " / " << divisor;
    }
  }
}

std::string pinned_to(const std::string& config) {
  return R"({"m": 512, "n": 512, "k": 4100, "dtype": "f16", "config": ")" + config + "\"}";
}

TEST(Config, KeepsItsSpelling) {
  const Config config = Config::parse("wgmma-128x256x2-s4-p2x1-t3-c2x1-k5-b6-swap-share-pack");
  EXPECT_EQ(config, (Config{.tile_rows = 128,
                            .tile_columns = 256,
                            .slabs = 2,
                            .stages = 4,
                            .row_parts = 2,
                            .teams = 3,
                            .cluster_rows = 2,
                            .cluster_splits = 5,
                            .blocks_per_sm = 6,
                            .engine = Engine::wgmma,
                            .swapped = true,
                            .shares_tiles = true,
                            .packs = true}));
  EXPECT_EQ(Config::parse(config.to_string()), config);
}

TEST(Config, OfEveryCandidatePinsThatCandidate) {
  for (const char* target : {"h100", "t4"}) {
    const auto plans =
        candidates(Problem::parse(pinned_to("")), Target::parse(target), 10'000, &bare_runtime());
    EXPECT_GT(plans.size(), 1U);
    EXPECT_TRUE(std::ranges::is_sorted(plans, {}, &Plan::predicted_microseconds));
    for (const Plan& candidate : plans) {
      const Plan again = plan_for(pinned_to(candidate.config()), target);
      ASSERT_EQ(again.describe(), candidate.describe());
      ASSERT_EQ(again.kernels().back().source(), candidate.kernels().back().source());
    }
  }
}

TEST(Config, ThatCannotBeReadOrBuiltIsToldWhy) {
  for (const auto& [config, reason] : {std::pair{"wgmma-128x128", "unknown part \"128x128\""},
                                       {"wgmma-64x64x1-", "unknown part \"\""},
                                       {"wgmma-0x64x1", "unknown part"},
                                       {"wgmma-64x64x1-s99999", "unknown part"},
                                       {"wgmma-64x12x1", "no such width"},
                                       {"wgmma-64x64x1-s1", "2 to 32 stages"},
                                       {"wgmma-128x256x1-s8-p2x1", "too much shared memory"},
                                       {"wgmma-256x256x1-p2x1", "too many registers"},
                                       {"wgmma-64x64x1-k9", "up to eight"},
                                       {"mma-64x64x1-p2x2-c2x1", "only wgmma kernels have clusters"},
                                       {"mma-48x64x1", "powers of two"}}) {
    EXPECT_THAT(refusal_of([text = config] { return plan_for(pinned_to(text)); }), HasSubstr(reason))
        << config;
  }
  EXPECT_THAT(refusal_of([] { return plan_for(pinned_to("wgmma-64x64x1"), "a100"); }),
              AllOf(HasSubstr("sm_80"), HasSubstr("needs sm_90a")));
}

TEST(Config, WithHugeNumbersIsRefused) {
  for (const char* engine : {"wgmma", "mma"}) {
    for (const char* parts :
         {"16384x16384x1024", "32767x32767x32767", "512x512x512-s512-p512x512-t512-b512",
          "512x512x8-s64-p16x16-t16-b16", "512x512x8-s64-t16", "256x256x512-p2x1", "64x64x1-p16384x16384",
          "64x64x1-t32767-b32767", "64x64x1-b16384", "64x64x1-c16384x16384-k16384", "64x64x1-s32767"}) {
      const std::string config = std::string(engine) + "-" + parts;
      EXPECT_THAT(refusal_of([&] { return plan_for(pinned_to(config)); }), HasSubstr(config));
    }
  }
}

TEST(Target, IsReadFromANameOrFromItsOwnText) {
  for (const auto& [name, text] : {std::pair{"h100", "sm_90a:132"},
                                   {"H100-PCIe", "sm_90a:114"},
                                   {"h200", "sm_90a:132"},
                                   {"h20", "sm_90a:78"},
                                   {"a100", "sm_80:108"},
                                   {"l40s", "sm_89:142"},
                                   {"t4", "sm_75:40"},
                                   {"v100", "sm_70:80"},
                                   {"b200", "sm_100:148"},
                                   {"rtx5090", "sm_120:170"},
                                   {"sm_90:4", "sm_90a:4"}}) {
    EXPECT_EQ(Target::parse(name).to_string(), text);
    EXPECT_EQ(Target::parse(text), Target::parse(name));
  }
}

TEST(Target, ThatIsUnknownIsToldTheChoices) {
  for (const std::string text :
       {"", "h101", "sm_90a", "sm_90a:", "sm_90a:132x", "sm_:4", "sm_90a:99999999999"}) {
    EXPECT_THAT(refusal_of([&] { return Target::parse(text); }),
                AllOf(HasSubstr('"' + text + '"'), HasSubstr("h100"), HasSubstr("sm_90a:132")));
  }
  EXPECT_THAT(refusal_of([] { return Target::parse("sm_90a:0"); }), HasSubstr("0 SMs"));
  EXPECT_THAT(error_of(ErrorCode::unsupported, [] { return Target::parse("sm_61:28"); }), HasSubstr("sm_70"));
}

}  // namespace
}  // namespace jitgemm::testing
