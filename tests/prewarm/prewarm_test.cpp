// Which kernels prewarm() picks, and what it reports.
#include <condition_variable>
#include <mutex>

#include "prewarm/fixture.hpp"
#include "support/backend.hpp"

namespace jitgemm::sandbox {
namespace {

class Prewarm : public PrewarmTest {
 protected:
  /// Plans every problem of the set, and returns how many kernels the set resolves to.
  std::size_t expect_covered(const std::string& json) {
    Runtime runtime(settings);
    const ProblemSet set = ProblemSet::parse(json);
    const runtime::Resolution resolution = runtime::resolve(behind(runtime), {set}, h100);
    std::set<std::shared_ptr<runtime::Kernel>> kernels;
    for (const auto& need : resolution.needs) kernels.insert(need.kernel);
    for (const Problem& problem : set.problems()) {
      const auto chosen = behind(runtime).plan(problem, h100);
      const bool covered =
          std::ranges::all_of(chosen->kernels, [&](const auto& one) { return kernels.contains(one); });
      if (!covered || handle<Plan>(chosen).workspace_bytes() > resolution.workspace_bytes) {
        ADD_FAILURE() << (covered ? "too little workspace for " : "no kernel for ") << problem.to_json();
        break;
      }
    }
    return kernels.size();
  }

  PrewarmReport run(const std::string& json, PrewarmOptions options = {}) {
    Runtime runtime(settings);
    options.runtime = &runtime;
    return prewarm({ProblemSet::parse(json)}, h100, options);
  }

  const std::string two_kernels = small(R"("m": [8, 9], "specialize": "mnk")");
};

TEST_F(Prewarm, EveryTokenCountOfAWeightNeedsAtMost32Kernels) {
  EXPECT_LE(expect_covered(R"({"m": "1..16384", "n": 4096, "k": 4096})"), 32U);
  EXPECT_LE(expect_covered(R"({"m": "1..16384", "n": 4096, "k": 4096, "layout": "tn"})"), 32U);
}

TEST_F(Prewarm, EveryTokenCountOfAnFp8LayerIsServedFromAtMost32Kernels) {
  const std::vector sets = {
      ProblemSet::parse(R"({"op": "quantize", "m": "1..16384", "n": 4096})"),
      ProblemSet::parse(R"({"m": "1..16384", "n": 4096, "k": 4096, "dtype": "e4m3", "scaling": "block"})")};
  settings.driver = scratch / "no_driver.so";
  Runtime builder(settings);
  const PrewarmReport report = prewarm(sets, h100, {.runtime = &builder});
  EXPECT_THAT(report.failed, IsEmpty());
  EXPECT_THAT(report.missing, IsEmpty());
  EXPECT_LE(report.kernels, 32U);

  settings.cache_only = true;
  Runtime server(settings);
  for (const ProblemSet& set : sets) {
    for (const Problem& problem : set.problems()) plan(problem, h100, &server).compile();
  }
  EXPECT_EQ(server.statistics().compiles, 0U);
  EXPECT_GE(server.statistics().disk_hits, sets.size());
}

TEST_F(Prewarm, EveryTokenCountOfAGatedLayerNeedsAtMost32Kernels) {
  EXPECT_LE(expect_covered(R"({"op": "dual_gemm", "m": "1..4096", "n": 3072, "k": 1024})"), 32U);
}

TEST_F(Prewarm, ARangeOfGroupedRowsServesAnyExpectedSize) {
  Runtime runtime(settings);
  for (const char* mode : {"contiguous", "offsets", "masked"}) {
    const auto experts = [&](const char* sizes) {
      return ProblemSet::parse(
          fmt::format(R"({{"op": "grouped_gemm", "mode": "{}", "groups": 32, {}, "n": 4096,
          "k": 7168, "dtype": "e4m3", "scaling": "block"}})",
                      mode, sizes));
    };
    const std::set<std::string> prewarmed = resolved(runtime, {experts(R"("m": "1..16384")")});
    EXPECT_LE(prewarmed.size(), 32U);
    for (const Problem& problem :
         experts(R"("m": [1, 100, 128, 2048, 16384], "rows": [1, 20, 200, 4096])").problems()) {
      EXPECT_TRUE(std::ranges::includes(prewarmed, sources_of(plan(problem, h100, &runtime))))
          << problem.to_json();
    }
  }
}

TEST_F(Prewarm, ABatchedDecodeLoopNeedsAtMost32Kernels) {
  EXPECT_LE(expect_covered(R"({"batch": 32, "m": 4, "n": "1..8192", "k": 128})"), 32U);
  EXPECT_LE(expect_covered(R"({"batch": 32, "m": 4, "n": 128, "k": "1..8192", "layout": "nn"})"), 32U);
}

TEST_F(Prewarm, RangesReachEveryFamily) {
  expect_covered(
      R"({"batch": "0..3", "m": "0..21", "n": "1..21", "k": ["0..2", "100..130"], "dtype": "i8"})");
  expect_covered(
      R"({"m": "1..100", "n": "62..64", "k": 50, "out_layout": "column", "dtype": "f32", "c": true})");
}

TEST_F(Prewarm, TheLengthOfARangeDoesNotMatter) {
  Runtime runtime(settings);
  EXPECT_EQ(resolved(runtime, {ProblemSet::parse(small(R"("m": "1..2000000000")"))}),
            resolved(runtime, {ProblemSet::parse(small(R"("m": "1..100")"))}));
}

TEST_F(Prewarm, ListsAndSpecializedRangesGiveExactlyTheKernelsOfTheirCalls) {
  Runtime runtime(settings);
  for (const char* json :
       {R"({"m": [1, 4096], "n": 4096, "k": 4096})", R"({"m": 8, "n": "60..90", "k": 64})"}) {
    const ProblemSet set = ProblemSet::parse(json);
    std::set<std::string> used;
    for (const Problem& problem : set.problems()) used.merge(sources_of(plan(problem, h100, &runtime)));
    EXPECT_EQ(resolved(runtime, {set}), used);
  }
}

TEST_F(Prewarm, OverAMillionProblemsAreRefusedBeforeAnyIsPlanned) {
  Runtime runtime(settings);
  const ProblemSet half = ProblemSet::parse(R"({"m": 8, "n": "1..500001", "k": 64})");
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [&] {
                         prewarm({half, half}, h100, {.runtime = &runtime});
                       }),
              AllOf(HasSubstr("over a million"), HasSubstr("specialize")));
}

TEST_F(Prewarm, ChecksThenCompilesThenFindsEverythingCached) {
  EXPECT_EQ(run(two_kernels, {.check_only = true}).missing.size(), 2U);
  EXPECT_THAT(file_names(settings.cache_dir), IsEmpty());

  std::vector<std::string> steps;
  const PrewarmReport cold = run(
      two_kernels, {.jobs = 2, .progress = [&](std::size_t done, std::size_t total, const std::string& name) {
                      steps.push_back(fmt::format("{}/{} {}", done, total, name));
                    }});
  EXPECT_THAT(steps, ElementsAre(AllOf(HasSubstr("1/2"), HasSubstr("_m8_")),
                                 AllOf(HasSubstr("2/2"), HasSubstr("_m9_"))));
  EXPECT_EQ(std::tuple(cold.problems, cold.kernels, cold.compiled, cold.cached), std::tuple(2U, 2U, 2U, 0U));
  EXPECT_THAT(cold.missing, IsEmpty());
  EXPECT_GE(cold.driver_version, 12040);

  for (const bool check_only : {false, true}) {
    const PrewarmReport warm = run(two_kernels, {.check_only = check_only});
    EXPECT_EQ(std::tuple(warm.compiled, warm.cached, warm.driver_version),
              std::tuple(0U, 2U, cold.driver_version));
  }
}

TEST_F(Prewarm, CompilesInParallel) {
  std::mutex mutex;
  std::condition_variable changed;
  int compiles = 0;
  settings.log = LogLevel::info;
  // Each compile is held at its end until the other has got there too.
  settings.log_callback = [&](LogLevel, std::string_view message) {
    if (!message.starts_with("compiled")) return;
    std::unique_lock lock(mutex);
    ++compiles;
    changed.notify_all();
    EXPECT_TRUE(changed.wait_for(lock, std::chrono::minutes(1), [&] { return compiles == 2; }));
  };
  run(two_kernels, {.jobs = 2});
  EXPECT_EQ(compiles, 2);
}

TEST_F(Prewarm, ReportsKernelsThatTheCacheCouldNotKeep) {
  write_file_atomically(settings.cache_dir, "a file, not a folder");
  const PrewarmReport report = run(small(R"("m": 8)"));
  EXPECT_EQ(report.compiled, 1U);
  EXPECT_EQ(report.missing.size(), 1U);
  EXPECT_EQ(warnings.size(), 1U);
}

TEST_F(Prewarm, AnUnsupportedProblemFailsAlone) {
  Runtime runtime(settings);
  const PrewarmReport report = prewarm(
      {ProblemSet::parse(small(R"("m": 8, "engine": "wgmma")")), ProblemSet::parse(small(R"("m": 8)"))},
      Target::parse("a100"), {.runtime = &runtime, .check_only = true});
  ASSERT_EQ(report.failed.size(), 1U);
  EXPECT_THAT(report.failed[0].message, HasSubstr("wgmma"));
  EXPECT_EQ(report.kernels, 1U);
}

TEST_F(Prewarm, AMissingCompilerIsOneError) {
  settings.nvrtc = scratch / "libnvrtc.so";
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { run(two_kernels); }), HasSubstr(settings.nvrtc));
}

TEST_F(Prewarm, LoadsWhenAsked) {
  Runtime runtime(testing::emulator_settings());
  const Target target = Target::current(&runtime);
  const Problem problem = Problem::parse(small(R"("m": 8)"));
  const auto kernel = behind(runtime).plan(problem, target)->kernels.at(0);
  prewarm({problem}, target, {.runtime = &runtime});
  EXPECT_FALSE(kernel->is_loaded_on(0));
  prewarm({problem}, target, {.runtime = &runtime, .load = true});
  EXPECT_TRUE(kernel->is_loaded_on(0));
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [&] { prewarm({problem}, Target::parse("t4"), {.runtime = &runtime, .load = true}); }),
              HasSubstr("sm_75"));
}

}  // namespace
}  // namespace jitgemm::sandbox
