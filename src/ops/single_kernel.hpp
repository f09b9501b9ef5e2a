// The runtime's interfaces for an operation that has one kernel for each family, and so nothing to choose.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <jitgemm/options.hpp>

#include "ops/empty_plan.hpp"
#include "ops/hardware.hpp"
#include "ops/json/fields.hpp"

namespace jitgemm::ops {

/// What such an operation takes from jitgemm::Options.
struct LaunchChoices {
  /// The one config that there is.
  static constexpr std::string_view kConfig = "single";

  std::int32_t max_sms = 0;
  std::int32_t dependent_launch = 1;  ///< As wide as its neighbour, so that a key has no padding.

  static LaunchChoices of(const Options& options);
  static LaunchChoices of(const Fields& fields);
  void write_to(Fields& fields) const;
  /// Refuses any but the one.
  static void check_config(std::string_view config);

  /// Blocks spread over all the SMs before any gets a second, so only their number can keep SMs free.
  [[nodiscard]] std::int64_t limit(std::int64_t blocks, const Hardware& hardware) const {
    return max_sms > 0 && max_sms < hardware.sms ? std::min<std::int64_t>(blocks, max_sms) : blocks;
  }

  bool operator==(const LaunchChoices&) const = default;
};

/// A packed row-major buffer.
Operand packed_operand(std::string name, DType dtype, const Dims& shape, bool is_output = false);

/// The views of Plan::run()'s bare pointers.
std::vector<Output> views_on(const std::vector<Operand>& operands, std::span<void* const> buffers);

/// A plan that is one launch, with no scratch memory.
class SingleKernelPlan : public Plan {
 public:
  static constexpr double kLaunchMicroseconds = 1.4;

  [[nodiscard]] std::string config() const final { return std::string(LaunchChoices::kConfig); }
  [[nodiscard]] ScratchSize scratch_size() const final { return {}; }
};

/// `ItsPlan` is made from its `Definition` and the Hardware. That is a key with the members is_empty(),
/// family(), to_json() and operands().
template <class ItsPlan>
class SingleKernelProblem final : public DefinedProblem<typename ItsPlan::Definition> {
 public:
  using Definition = typename ItsPlan::Definition;  // NOLINT(readability-redundant-typename): Clang 14

  using DefinedProblem<Definition>::DefinedProblem;
  using DefinedProblem<Definition>::definition;

  [[nodiscard]] std::string to_json() const override { return definition().to_json(); }
  [[nodiscard]] std::vector<Operand> operands() const override { return definition().operands(); }
  [[nodiscard]] std::string family() const override {
    return definition().family() + (definition().is_empty() ? ", empty" : "");
  }

  [[nodiscard]] std::unique_ptr<Menu> menu(const Target& target) const override {
    return std::make_unique<ItsMenu>(definition(), Hardware::of(target));
  }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> candidates(const Target& target,
                                                              std::size_t count) const override {
    std::vector<std::unique_ptr<Plan>> plans;
    if (count > 0 && !definition().is_empty()) plans.push_back(plan_for(definition(), Hardware::of(target)));
    return plans;
  }

  [[nodiscard]] std::shared_ptr<const Problem> pinned(const std::string& config) const override {
    LaunchChoices::check_config(config);
    return std::make_shared<SingleKernelProblem>(definition());
  }

 private:
  static std::unique_ptr<Plan> plan_for(const Definition& problem, const Hardware& hardware) {
    if (problem.is_empty()) return std::make_unique<EmptyPlan>();
    return std::make_unique<ItsPlan>(problem, hardware);
  }

  class ItsMenu final : public Menu {
   public:
    ItsMenu(const Definition& sample, const Hardware& hardware) : sample_(sample), hardware_(hardware) {}

    [[nodiscard]] std::vector<KernelSpec> kernels() const override {
      return plan_for(sample_, hardware_)->kernels();
    }
    [[nodiscard]] std::unique_ptr<Plan> choose(const Problem& problem) const override {
      return plan_for(*definition_of<Definition>(problem), hardware_);
    }
    [[nodiscard]] std::size_t workspace_bound(const Problem& /*largest*/) const override { return 0; }

   private:
    Definition sample_;
    Hardware hardware_;
  };
};

}  // namespace jitgemm::ops
