#pragma once

#include <set>
#include <string>

#include <fmt/core.h>

#include <jitgemm/jitgemm.hpp>

#include "base/environment.hpp"
#include "runtime/resolution.hpp"
#include "support/command.hpp"

namespace jitgemm::sandbox {

/// A problem whose kernels are quick to compile. `members` must give its M.
inline std::string small(const std::string& members) { return R"({"n": 64, "k": 64, )" + members + "}"; }

class PrewarmTest : public WithCache {
 protected:
  /// Runs a shell command in the scratch folder, with `jitgemm` on its path and this test's cache.
  testing::Outcome shell(const std::string& command, int expected_status = 0) {
    testing::Outcome outcome = testing::run_and_capture(
        {"env", "--chdir", scratch.path(), "PATH=" + testing::built_program("") + ":" + environment("PATH"),
         "JITGEMM_CACHE_DIR=" + settings.cache_dir, "sh", "-c", command});
    EXPECT_EQ(outcome.status, expected_status) << command << "\n" << outcome.errors;
    return outcome;
  }

  /// The sources of the kernels that prewarming would compile.
  std::set<std::string> resolved(Runtime& runtime, const std::vector<ProblemSet>& sets) const {
    std::set<std::string> sources;
    for (const auto& need : runtime::resolve(behind(runtime), sets, h100).needs) {
      sources.insert(need.kernel->program().source);
    }
    return sources;
  }

  static std::set<std::string> sources_of(const Plan& plan) {
    std::set<std::string> sources;
    for (const Kernel& kernel : plan.kernels()) sources.insert(kernel.source());
    return sources;
  }

  const Target h100 = Target::parse("h100");
};

}  // namespace jitgemm::sandbox
