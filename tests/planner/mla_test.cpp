// The plans of mla_decode().
#include "planner/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

TEST(AttentionPlan, NamesWhatATargetLacks) {
  const auto error_on = [](const char* target, const std::string& more) {
    return error_of(ErrorCode::unsupported, [&] {
      return plan_for(
          R"({"op": "mla_decode", "batch": 3, "queries": 2, "heads": 16, "length": 320)" + more + "}",
          target);
    });
  };
  EXPECT_THAT(error_on("t4", ""), HasSubstr("needs sm_80"));
  EXPECT_THAT(error_on("a100", R"(, "engine": "wgmma")"), HasSubstr("needs sm_90a"));
  EXPECT_THAT(error_on("h100", R"(, "engine": "wgmma", "latent": 192)"), HasSubstr("multiple of 128"));
}

TEST(AttentionPlan, LeavesTuningNoChoiceThatWouldBreakBatchInvariance) {
  const auto configs_at = [](int batch) {
    std::vector<std::string> configs;
    for (const Plan& one : candidates(Problem::parse(R"({"op": "mla_decode", "heads": 16, "length": 512,
        "batch_invariant": true, "batch": )" + std::to_string(batch) +
                                                     "}"),
                                      Target::parse("h100"), 8, &bare_runtime()))
      configs.push_back(one.config());
    return configs;
  };
  EXPECT_THAT(configs_at(1), ElementsAre(configs_at(500).at(0)));
}

TEST(AttentionPlan, IsPrewarmedWithEnoughWorkspaceForAWiderTable) {
  const auto entry = [](const std::string& sizes) {
    return R"({"op": "mla_decode", "heads": 128, )" + sizes + "}";
  };
  const Target target = Target::parse("h100");
  EXPECT_GE(prewarm({ProblemSet::parse(entry(R"("batch": "1..2", "length": 64)"))}, target,
                    {.runtime = &bare_runtime(), .check_only = true})
                .workspace_bytes,
            plan(Problem::parse(entry(R"("batch": 1, "length": 163840)")), target, &bare_runtime())
                .workspace_bytes());
}

}  // namespace
}  // namespace jitgemm::testing
