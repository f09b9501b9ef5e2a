// What stands behind a jitgemm::Runtime: its menus and its kernels.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include <jitgemm/runtime.hpp>

#include "runtime/plan.hpp"
#include "runtime/recorder.hpp"
#include "runtime/tuning_table.hpp"

namespace jitgemm::runtime {

/// Thread-safe. Its lock guards only lookups: planning and compiling happen outside it.
class State {
 public:
  explicit State(Settings settings);

  /// Never shared with another State, even after this one is gone.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] Services& services() const { return *services_; }
  [[nodiscard]] TuningTable& tuning() { return tuning_; }

  /// The menu of the problem's family.
  std::shared_ptr<const ops::Menu> menu(const jitgemm::Problem& problem, const Target& target);
  /// The one object for that kernel.
  std::shared_ptr<Kernel> kernel(ops::KernelSpec spec, const Target& target);
  /// The problem's tuned winner, or else the best on its menu.
  std::unique_ptr<ops::Plan> choose(const jitgemm::Problem& problem, const Target& target);
  /// The plan that calls use. It adds the problem to Settings::record.
  std::shared_ptr<const Plan> plan(const jitgemm::Problem& problem, const Target& target);
  /// Joins an operation's plan to its kernels.
  std::shared_ptr<const Plan> adopt(const jitgemm::Problem& problem, const Target& target,
                                    std::unique_ptr<ops::Plan> operation);

 private:
  std::uint64_t id_;
  std::shared_ptr<Services> services_;
  TuningTable tuning_;
  Recorder recorder_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const ops::Menu>> menus_;
  std::unordered_map<std::string, std::shared_ptr<Kernel>> kernels_;
};

/// That of `runtime`, or of the global one if it is null.
inline State& state_of(Runtime* runtime) { return behind(runtime != nullptr ? *runtime : Runtime::global()); }

}  // namespace jitgemm::runtime
