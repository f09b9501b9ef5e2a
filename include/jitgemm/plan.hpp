// A problem's kernels: chosen, read, compiled and run one stage at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/export.hpp>
#include <jitgemm/fused_moe.hpp>
#include <jitgemm/gemm.hpp>
#include <jitgemm/grouped_gemm.hpp>
#include <jitgemm/mla.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/permute_weights.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/quantize.hpp>
#include <jitgemm/route.hpp>
#include <jitgemm/target.hpp>

namespace jitgemm {

namespace runtime {
class Kernel;
class Plan;
}  // namespace runtime

/// What one block of a kernel takes, as the compiler reports it.
struct Resources {
  int threads = 0;
  int shared_bytes = 0;
  int registers = 0;
  int stack_bytes = 0;
  int spill_bytes = 0;
};

/// One generated kernel. Nothing here needs a GPU.
class JITGEMM_API Kernel {
 public:
  /// The entry point, as a profiler shows it.
  [[nodiscard]] std::string name() const;
  /// The generated source, which includes the library's kernel headers.
  [[nodiscard]] std::string source() const;
  /// The source with those headers pasted in, for nvcc.
  [[nodiscard]] std::string standalone_source() const;
  /// Runs NVRTC on every call.
  [[nodiscard]] std::string ptx() const;
  /// These two compile the kernel if it is not cached.
  [[nodiscard]] std::string cubin() const;
  [[nodiscard]] Resources resources() const;

 private:
  friend struct detail::Access;
  explicit Kernel(std::shared_ptr<runtime::Kernel> state) : state_(std::move(state)) {}

  std::shared_ptr<runtime::Kernel> state_;
};

/// The kernels and launches that solve a problem on a target. Copies share their state, and are thread-safe.
class JITGEMM_API Plan {
 public:
  [[nodiscard]] Problem problem() const;
  [[nodiscard]] Target target() const;
  /// The opaque string that pins this choice, through Options::config or a problem's "config" key.
  [[nodiscard]] std::string config() const;
  /// The cost model's estimate for one call.
  [[nodiscard]] double predicted_microseconds() const;
  /// The choice and the terms of its cost, in lines for people to read.
  [[nodiscard]] std::string describe() const;
  /// In launch order. Empty work has none.
  [[nodiscard]] std::vector<Kernel> kernels() const;
  [[nodiscard]] std::size_t workspace_bytes() const;

  /// Makes sure that every kernel is in the cache. Needs no GPU.
  void compile() const;
  /// Compiles, then loads the kernels into the current context, so that no later call has to.
  void load() const;

  /// Runs an operation that poses this plan's problem.
  void run(const Gemm& operation, const Launch& launch = {}) const;
  void run(const GroupedGemm& operation, const Launch& launch = {}) const;
  void run(const DualGemm& operation, const Launch& launch = {}) const;
  void run(const Quantize& operation, const Launch& launch = {}) const;
  void run(const FusedMoe& operation, const Launch& launch = {}) const;
  void run(const Route& operation, const Launch& launch = {}) const;
  void run(const PermuteWeights& operation, const Launch& launch = {}) const;
  void run(const MlaDecode& operation, const Launch& launch = {}) const;
  void run(const MlaAppend& operation, const Launch& launch = {}) const;
  /// Runs on one 16-byte aligned buffer for each of Problem::operands(), in that order, with factors of 1.
  void run(const std::vector<void*>& operands, const Launch& launch = {}) const;

 private:
  friend struct detail::Access;
  explicit Plan(std::shared_ptr<const runtime::Plan> state) : state_(std::move(state)) {}

  std::shared_ptr<const runtime::Plan> state_;
};

/// The plan that a call would use. A null `runtime` is Runtime::global().
[[nodiscard]] JITGEMM_API Plan plan(const Problem& problem, const Target& target = Target::current(),
                                    Runtime* runtime = nullptr);

/// The cost model's `count` best plans among all legal kernels, fastest first.
[[nodiscard]] JITGEMM_API std::vector<Plan> candidates(const Problem& problem,
                                                       const Target& target = Target::current(),
                                                       std::size_t count = 8, Runtime* runtime = nullptr);

}  // namespace jitgemm
