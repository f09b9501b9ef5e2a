// A prewarmed model is served without a compiler.
#include <fstream>

#include "operations/contract.hpp"
#include "support/dice.hpp"
#include "support/large_gemm.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::string_view kLlama =
#include "model_text.inc"
    ;

using PrewarmedModel = WithColdCache;

TEST_F(PrewarmedModel, RunsAtAnyNumberOfTokensWithNoMiss) {
  if (on_emulator()) GTEST_SKIP() << "needs a GPU";
  constexpr int kMostTokens = 16384;
  const std::string file = settings.cache_dir + "/model.jsonl";
  std::ofstream(file) << kLlama;
  const std::vector<ProblemSet> sets = read_problem_file(file);
  Runtime builder(settings);
  const PrewarmReport report = prewarm(sets, backend_target(), {.runtime = &builder});
  ASSERT_TRUE(report.failed.empty() && report.missing.empty());

  settings.cache_only = true;
  Runtime server(settings);
  Dice dice(1);
  for (const ProblemSet& set : sets) {
    if (set.name() == "gated") continue;  // An engine runs either this or gate_up.
    const Dims weights = set.problems().front().operands().at(1).shape;
    LargeGemm product({.m = kMostTokens, .n = weights[1], .k = weights[0]});
    for (int call = 0; call < 200; ++call) {
      const int tokens =
          dice.between(1, kMostTokens >> dice.between(0, 9));  // Small counts have the most kernels.
      product.run({.runtime = &server}, tokens);
      ASSERT_TRUE(product.verify({0, tokens / 2, tokens - 1}));
    }
  }
  EXPECT_GE(server.statistics().disk_hits, sets.size() - 1);
}

}  // namespace
}  // namespace jitgemm::testing
