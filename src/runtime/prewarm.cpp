#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <limits>
#include <optional>
#include <thread>

#include <jitgemm/prewarm.hpp>

#include "base/error.hpp"
#include "cuda/version.hpp"
#include "ops/json/problem_set.hpp"
#include "runtime/resolution.hpp"

namespace jitgemm {
namespace {

/// What became of one kernel. Under `check_only` a missing one has no cubin.
struct Outcome {
  std::shared_ptr<const jit::Cubin> cubin;
  bool was_cached = false;
};

Outcome prepare(const runtime::Kernel& kernel, bool check_only) {
  const bool was_cached = kernel.is_cached();
  return {was_cached || !check_only ? kernel.cubin() : nullptr, was_cached};
}

int usable_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

/// Prepares kernels in order, on threads of its own. Its destructor waits only for those already begun.
class Workers {
 public:
  Workers(const std::vector<runtime::Resolution::Need>& needs, const PrewarmOptions& options) {
    for (const auto& need : needs) {
      tasks_.emplace_back([&] { return prepare(*need.kernel, options.check_only); });
      outcomes_.push_back(tasks_.back().get_future());
    }
    const auto jobs = static_cast<std::size_t>(options.jobs > 0 ? options.jobs : usable_cpus());
    try {
      while (threads_.size() < std::min(jobs, tasks_.size())) {
        threads_.emplace_back([this] {
          for (std::size_t index = next_++; index < tasks_.size(); index = next_++) tasks_[index]();
        });
      }
    } catch (const std::system_error& error) {
      if (threads_.empty()) fail(ErrorCode::unavailable, "prewarm cannot start a thread: {}", error.what());
    }
  }
  ~Workers() { next_ = tasks_.size(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  Outcome wait_for(std::size_t index) { return outcomes_[index].get(); }

 private:
  std::vector<std::packaged_task<Outcome()>> tasks_;
  std::vector<std::future<Outcome>> outcomes_;
  std::atomic<std::size_t> next_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

std::uint64_t count_problems(const std::vector<ProblemSet>& sets) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::int64_t>::max();
  std::uint64_t count = 0;
  for (const ProblemSet& set : sets) {
    count = std::min(count + behind(set).count(ops::ProblemSet::Walk::every_value), kMost);
  }
  return count;
}

void tally(PrewarmReport& report, const Outcome& outcome) {
  // Another process may have compiled the kernel since it was looked for.
  ++(!outcome.was_cached && outcome.cubin->compiled ? report.compiled : report.cached);
  const int major = cuda::make_version(cuda::major_of(outcome.cubin->nvrtc_version), 0);
  report.driver_version = std::max({report.driver_version, major, cuda::kOldestVersion});
}

}  // namespace

PrewarmReport prewarm(const std::vector<ProblemSet>& sets, const Target& target,
                      const PrewarmOptions& options) {
  if (options.jobs < 0) refuse("jobs is {}, but must be positive, or 0 for one for each CPU", options.jobs);
  runtime::State& state = runtime::state_of(options.runtime);
  const runtime::Resolution resolution = runtime::resolve(state, sets, target);
  const auto& needs = resolution.needs;
  PrewarmReport report = {.problems = count_problems(sets),
                          .kernels = needs.size(),
                          .failed = resolution.unsupported,
                          .workspace_bytes = resolution.workspace_bytes};
  const auto failure = [&](const runtime::Resolution::Need& need, const char* message) {
    return PrewarmFailure{need.kernel->program().name, sets[need.set].to_json(), message};
  };

  std::optional<runtime::Site> site;
  if (options.load) {
    site.emplace(state.services().driver(), nullptr, std::span<const runtime::NamedPointer>());
    runtime::refuse_other_architecture(*site, target);
  }

  std::vector<const runtime::Resolution::Need*> ready;
  Workers workers(needs, options);
  for (std::size_t index = 0; index < needs.size(); ++index) {
    const auto& need = needs[index];
    try {
      if (const Outcome outcome = workers.wait_for(index); outcome.cubin == nullptr) {
        report.missing.push_back(
            failure(need, "not in the cache; prewarm without checking to add what is missing"));
      } else {
        if (site) need.kernel->load(*site);
        tally(report, outcome);
        ready.push_back(&need);
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::unavailable) throw;
      report.failed.push_back(failure(need, error.what()));
    }
    if (options.progress) options.progress(index + 1, needs.size(), need.kernel->program().name);
  }

  // Calls survive a cache that loses their kernels, but whoever ships this one must hear of it.
  for (const auto* need : ready) {
    if (report.compiled == 0 || need->kernel->is_cached()) continue;
    report.missing.push_back(failure(*need,
                                     "the cache did not keep everything; make JITGEMM_CACHE_DIR a writable "
                                     "folder with room, or raise JITGEMM_CACHE_MAX_SIZE"));
  }
  return report;
}

}  // namespace jitgemm
