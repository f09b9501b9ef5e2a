// What an operation gives the runtime. Operations are pure: they do no I/O and never see the driver.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <jitgemm/problem.hpp>
#include <jitgemm/target.hpp>

#include "base/program.hpp"
#include "ops/steps.hpp"

namespace jitgemm::ops {

/// A value as part of a key.
template <class T>
std::string bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// A kernel and the shape of its blocks. Its source is written only when someone needs it.
struct KernelSpec {
  std::string identity;  ///< Opaque bytes. Specs that agree in them, on one architecture, are one kernel.
  std::function<Program()> generate;
  int threads = 0;
  int cluster = 1;
  int shared_bytes = 0;
};

/// One way to solve a problem.
class Plan {
 public:
  virtual ~Plan() = default;

  [[nodiscard]] virtual std::string config() const = 0;
  [[nodiscard]] virtual double predicted_microseconds() const = 0;
  [[nodiscard]] virtual std::string describe() const = 0;
  /// Step::kernel indexes this list.
  [[nodiscard]] virtual std::vector<KernelSpec> kernels() const = 0;
  [[nodiscard]] virtual ScratchSize scratch_size() const = 0;
  /// The steps for one pointer to each of Problem::operands().
  virtual void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const = 0;
};

/// The kernels of a family, chosen without its run-time sizes.
class Menu {
 public:
  virtual ~Menu() = default;

  /// Every kernel, helpers included, that choose() can ask for.
  [[nodiscard]] virtual std::vector<KernelSpec> kernels() const = 0;
  /// The fastest plan on the menu for a problem of the family.
  [[nodiscard]] virtual std::unique_ptr<Plan> choose(const Problem& problem) const = 0;
  /// A bound on the workspace of every problem of the family whose sizes do not exceed those of `largest`.
  [[nodiscard]] virtual std::size_t workspace_bound(const Problem& largest) const = 0;
};

class Problem {
 public:
  virtual ~Problem() = default;

  [[nodiscard]] virtual std::string to_json() const = 0;
  [[nodiscard]] virtual std::vector<Operand> operands() const = 0;
  /// Opaque bytes that are equal for problems that differ only in their run-time sizes.
  [[nodiscard]] virtual std::string family() const = 0;
  /// The family's menu. A problem that pins its config has a menu of that one.
  [[nodiscard]] virtual std::unique_ptr<Menu> menu(const Target& target) const = 0;
  /// The `count` best of all legal plans, on the menu or not, fastest first.
  [[nodiscard]] virtual std::vector<std::unique_ptr<Plan>> candidates(const Target& target,
                                                                      std::size_t count) const = 0;
  /// The same problem, pinned to a string from Plan::config().
  [[nodiscard]] virtual std::shared_ptr<const Problem> pinned(const std::string& config) const = 0;
};

/// A Problem that holds an operation's own description of it.
template <class Definition>
class DefinedProblem : public Problem {
 public:
  explicit DefinedProblem(Definition definition) : problem_(std::move(definition)) {}

  [[nodiscard]] const Definition& definition() const { return problem_; }

 private:
  Definition problem_;
};

/// Null if the problem is another operation's.
template <class Definition>
const Definition* definition_of(const Problem& problem) {
  const auto* defined = dynamic_cast<const DefinedProblem<Definition>*>(&problem);
  return defined != nullptr ? &defined->definition() : nullptr;
}

}  // namespace jitgemm::ops
