// The C function of prewarm().
#include <jitgemm/prewarm.hpp>

#include "capi/checks.hpp"
#include "capi/runtime.hpp"
#include "capi/status.hpp"

namespace jitgemm::capi {
namespace {

std::vector<ProblemSet> to_sets(const jitgemm_prewarm_arguments& given) {
  const Name name = "problems";
  std::vector<ProblemSet> sets;
  for (const char* json : to_span(name, given.problems, given.problem_count)) {
    sets.push_back(ProblemSet::parse(required(name[sets.size()], json)));
  }
  if (given.file != nullptr) {
    for (ProblemSet& set : read_problem_file(given.file)) sets.push_back(std::move(set));
  }
  return sets;
}

PrewarmOptions to_options(const jitgemm_prewarm_arguments& given) {
  PrewarmOptions options{.runtime = to_runtime(given.runtime),
                         .jobs = to_int("jobs", given.jobs),
                         .load = given.load != 0,
                         .check_only = given.check_only != 0};
  if (given.progress != nullptr) {
    options.progress = [&given](std::size_t done, std::size_t total, const std::string& kernel) {
      given.progress(given.context, done, total, kernel.c_str());
    };
  }
  return options;
}

void announce(const jitgemm_prewarm_arguments& given, const std::vector<PrewarmFailure>& failures) {
  if (given.not_ready == nullptr) return;
  for (const PrewarmFailure& failure : failures) {
    given.not_ready(given.context, failure.kernel.c_str(), failure.problems.c_str(), failure.message.c_str());
  }
}

jitgemm_prewarm_report from_report(const PrewarmReport& report) {
  return {.size = sizeof(jitgemm_prewarm_report),
          .problems = report.problems,
          .kernels = report.kernels,
          .compiled = report.compiled,
          .cached = report.cached,
          .failed = report.failed.size(),
          .missing = report.missing.size(),
          .workspace_bytes = report.workspace_bytes,
          .driver_version = report.driver_version};
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

jitgemm_status jitgemm_prewarm(const jitgemm_prewarm_arguments* arguments, jitgemm_prewarm_report* report) {
  return guarded([&] {
    const jitgemm_prewarm_arguments given = read_sized("arguments", arguments);
    checked_size("report", report);  // Before minutes of compiling, and not only after them.
    const std::vector<jitgemm::ProblemSet> sets = to_sets(given);
    const jitgemm::PrewarmReport outcome =
        prewarm(sets, to_target(given.target, given.runtime), to_options(given));
    announce(given, outcome.failed);
    announce(given, outcome.missing);
    write_sized("report", from_report(outcome), report);
  });
}
