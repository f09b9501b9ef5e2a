// Plans and prewarming.
#include <fstream>

#include "capi/fixture.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

using sandbox::ElementsAre;
using PlanHandle = std::unique_ptr<jitgemm_plan, decltype(&jitgemm_plan_destroy)>;

/// It has one kernel, which compiles quickly.
constexpr const char* kSmall = R"({"op": "permute_weights", "n": 32, "k": 64})";
/// It has a workspace, and a kernel that copies its operand there.
constexpr const char* kStrided = R"({"m": 512, "n": 512, "k": 512, "layout": "st", "engine": "wgmma"})";

class CPlan : public ::testing::Test {
 protected:
  CPlan() { settings.cache_dir = scratch.path(); }

  /// Its runtime is gone by the time that it is used.
  PlanHandle make_plan(const char* problem, const char* target = nullptr) {
    jitgemm_plan* made = nullptr;
    EXPECT_TRUE(succeeds(jitgemm_plan_create(problem, target, make_runtime(settings).get(), &made)));
    return {made, jitgemm_plan_destroy};
  }

  jitgemm_status run_prewarm(jitgemm_prewarm_arguments arguments) {
    const RuntimeHandle runtime = make_runtime(settings);
    heard.clear();
    arguments.size = sizeof arguments;
    arguments.runtime = runtime.get();
    arguments.context = this;
    arguments.progress = [](void* test, std::size_t done, std::size_t total, const char* kernel) {
      static_cast<CPlan*>(test)->heard.push_back(std::to_string(done) + "/" + std::to_string(total) + " " +
                                                 kernel);
    };
    arguments.not_ready = [](void* test, const char* kernel, const char* problems, const char* message) {
      static_cast<CPlan*>(test)->not_ready.push_back({kernel, problems, message});
    };
    return jitgemm_prewarm(&arguments, &report);
  }

  sandbox::ScratchFolder scratch;
  Settings settings = backend_settings();
  jitgemm_prewarm_report report{sizeof report};
  std::vector<std::string> heard;
  std::vector<PrewarmFailure> not_ready;
};

TEST_F(CPlan, IsDescribedAsInCxx) {
  const Plan wanted = plan(Problem::parse(kStrided), Target::parse("sm_90a:7"));
  const PlanHandle made = make_plan(kStrided, "sm_90a:7");
  jitgemm_plan_details details{sizeof details};
  ASSERT_TRUE(succeeds(jitgemm_plan_describe(made.get(), &details)));
  EXPECT_EQ(details.config, wanted.config());
  EXPECT_EQ(details.description, wanted.describe());
  EXPECT_EQ(details.workspace_bytes, wanted.workspace_bytes());
  ASSERT_EQ(details.kernel_count, wanted.kernels().size());
  ASSERT_GT(details.kernel_count, 1U);
  for (std::size_t index = 0; index < details.kernel_count; ++index) {
    EXPECT_EQ(details.kernel_names[index], wanted.kernels()[index].name());
    EXPECT_EQ(details.kernel_sources[index], wanted.kernels()[index].source());
  }
}

TEST_F(CPlan, FillsOlderAndNewerDetails) {
  constexpr std::size_t kUntouched = 77;
  const PlanHandle made = make_plan(kStrided, "h100");
  jitgemm_plan_details older{.size = offsetof(jitgemm_plan_details, kernel_count),
                             .kernel_count = kUntouched};
  ASSERT_TRUE(succeeds(jitgemm_plan_describe(made.get(), &older)));
  EXPECT_EQ(older.size, offsetof(jitgemm_plan_details, kernel_count));
  EXPECT_GT(older.workspace_bytes, 0U);
  EXPECT_EQ(older.kernel_count, kUntouched);

  struct {
    jitgemm_plan_details known;
    std::size_t added;
  } newer{{sizeof newer}, kUntouched};
  ASSERT_TRUE(succeeds(jitgemm_plan_describe(made.get(), &newer.known)));
  EXPECT_EQ(newer.known.workspace_bytes, older.workspace_bytes);
  EXPECT_EQ(newer.added, 0U);
  EXPECT_TRUE(fails(jitgemm_plan_describe(made.get(), nullptr), "details is null"));
}

TEST_F(CPlan, CompilesIntoTheCacheAndLoadsFromIt) {
  driver();
  settings.cache_only = true;
  EXPECT_TRUE(fails(jitgemm_plan_load(make_plan(kSmall).get()), "jitgemm prewarm", JITGEMM_CACHE_MISS));
  settings.cache_only = false;
  EXPECT_TRUE(succeeds(jitgemm_plan_compile(make_plan(kSmall).get())));
  settings.cache_only = true;
  EXPECT_TRUE(succeeds(jitgemm_plan_load(make_plan(kSmall).get())));
}

TEST_F(CPlan, GivesEachKindOfFailureItsStatus) {
  jitgemm_plan* none = nullptr;
  EXPECT_TRUE(fails(jitgemm_plan_create(kSmall, "abacus", nullptr, &none), "abacus"));
  EXPECT_TRUE(fails(jitgemm_plan_create(kStrided, "a100", nullptr, &none), "wgmma", JITGEMM_UNSUPPORTED));
  EXPECT_TRUE(fails(run_prewarm({.file = (scratch / "absent").c_str()}), "absent", JITGEMM_IO_FAILED));
  const PlanHandle mistaken = make_plan(R"({"m": 8, "n": 8, "k": 8, "epilogue": "acc + residal"})");
  EXPECT_TRUE(fails(jitgemm_plan_compile(mistaken.get()), "residal", JITGEMM_COMPILE_FAILED));
  settings.driver = scratch / "no_driver";
  EXPECT_TRUE(fails(jitgemm_plan_load(make_plan(kSmall, "h100").get()), "no_driver", JITGEMM_UNAVAILABLE));
  EXPECT_TRUE(fails(run_prewarm({.target = "h100", .load = true}), "no_driver", JITGEMM_UNAVAILABLE));
  EXPECT_TRUE(fails(run_prewarm({.target = "h100", .jobs = -1}), "jobs is -1"));
}

TEST_F(CPlan, PrewarmCompilesWhatIsMissing) {
  const char* const problems[] = {kSmall, kSmall};
  jitgemm_prewarm_arguments arguments{.problems = problems, .problem_count = 2, .check_only = true};
  ASSERT_TRUE(succeeds(run_prewarm(arguments)));
  EXPECT_EQ(std::tuple(report.problems, report.kernels, report.failed, report.missing),
            std::tuple(2, 1, 0, 1));
  ASSERT_EQ(not_ready.size(), 1U);
  EXPECT_THAT(not_ready[0].problems, HasSubstr("permute_weights"));
  EXPECT_THAT(not_ready[0].message, HasSubstr("not in the cache"));
  EXPECT_THAT(heard, ElementsAre("1/1 " + not_ready[0].kernel));

  arguments.check_only = false;
  ASSERT_TRUE(succeeds(run_prewarm(arguments)));
  EXPECT_EQ(std::tuple(report.compiled, report.cached, report.missing), std::tuple(1, 0, 0));
  EXPECT_GT(report.driver_version, 0);
  ASSERT_TRUE(succeeds(run_prewarm(arguments)));
  EXPECT_EQ(std::tuple(report.compiled, report.cached), std::tuple(0, 1));
}

TEST_F(CPlan, PrewarmReadsAFileForItsTarget) {
  const std::string file = scratch / "problems.json";
  std::ofstream(file) << kStrided;
  ASSERT_TRUE(succeeds(run_prewarm({.file = file.c_str(), .target = "h100", .check_only = true})));
  EXPECT_EQ(report.workspace_bytes, plan(Problem::parse(kStrided), Target::parse("h100")).workspace_bytes());
  ASSERT_GT(report.kernels, 1U);
  EXPECT_THAT(heard[0], HasSubstr("1/" + std::to_string(report.kernels) + " "));

  not_ready.clear();
  ASSERT_TRUE(succeeds(run_prewarm({.file = file.c_str(), .target = "a100"})));
  EXPECT_EQ(std::tuple(report.failed, report.missing), std::tuple(1, 0));
  ASSERT_EQ(not_ready.size(), 1U);
  EXPECT_THAT(not_ready[0].message, HasSubstr("wgmma"));
}

}  // namespace
}  // namespace jitgemm::testing
