// Compiling ahead of time, so that no call has to. See docs/problems.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <jitgemm/export.hpp>
#include <jitgemm/problem_file.hpp>
#include <jitgemm/target.hpp>

namespace jitgemm {

struct PrewarmOptions {
  /// Null is Runtime::global().
  Runtime* runtime = nullptr;
  /// How many kernels are compiled at once. 0 is one for each CPU that the process may use.
  int jobs = 0;
  /// Also loads the kernels into the current context. Nothing else needs a GPU.
  bool load = false;
  /// Compiles nothing, and only reports what is missing.
  bool check_only = false;
  /// Called on the caller's thread after each kernel, with its name. An exception from it ends the work.
  std::function<void(std::size_t done, std::size_t total, const std::string& kernel)> progress = {};
};

/// A kernel that is not ready, or a problem that has none on this target.
struct PrewarmFailure {
  /// Empty if the problem has none.
  std::string kernel = {};
  /// The JSON of the first set of problems that needs it.
  std::string problems = {};
  std::string message = {};
};

struct PrewarmReport {
  /// The combinations of sizes in all the sets, or INT64_MAX if there are more.
  std::uint64_t problems = 0;
  /// The distinct kernels that they need.
  std::size_t kernels = 0;
  std::size_t compiled = 0;
  std::size_t cached = 0;
  std::vector<PrewarmFailure> failed = {};
  /// The other kernels that are not on disk at the end: under `check_only` those never compiled, and
  /// otherwise those that the cache could not keep. The latter still serve this runtime, from memory.
  std::vector<PrewarmFailure> missing = {};
  /// Enough for any one call that poses one of the problems.
  std::size_t workspace_bytes = 0;
  /// The oldest driver that loads these kernels, as cuDriverGetVersion() numbers it; 0 if there are none.
  int driver_version = 0;
};

/// Puts every kernel that calls posing these problems would use into the cache. A range over a size that is
/// not compiled in takes a bounded number of kernels, however long it is. Throws Error, with nothing
/// compiled, if a problem breaks a rule or there are over a million, and if NVRTC is needed and missing.
JITGEMM_API PrewarmReport prewarm(const std::vector<ProblemSet>& sets,
                                  const Target& target = Target::current(),
                                  const PrewarmOptions& options = {});

}  // namespace jitgemm
