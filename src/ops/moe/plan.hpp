// The kernels and launches of one layer.
#pragma once

#include "ops/gemm/plan.hpp"
#include "ops/moe/call.hpp"
#include "ops/moe/source.hpp"
#include "ops/moe/workspace.hpp"

namespace jitgemm::ops::moe {

/// Every plan of a problem that is not empty is one of these.
class MoePlan final : public Plan {
 public:
  /// `products` are plans for product_of(problem, path).
  MoePlan(const MoeProblem& problem, const Hardware& hardware, Path path,
          PerProduct<gemm::GemmPlan> products);

  [[nodiscard]] std::string config() const override;
  [[nodiscard]] double predicted_microseconds() const override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override { return kernels_; }
  [[nodiscard]] ScratchSize scratch_size() const override;
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override {
    bind(call_on(problem_, operands), scratch, steps);
  }

  /// The steps of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;

 private:
  class Binder;

  [[nodiscard]] std::optional<std::size_t> kernel_index(Helper helper) const {
    return helper_kernels_.at(static_cast<std::size_t>(helper));
  }
  /// 0 for one that the layer does without.
  [[nodiscard]] double microseconds_of(Helper helper) const;

  MoeProblem problem_;
  Hardware hardware_;
  Path path_;
  PerProduct<gemm::GemmPlan> products_;
  Workspace workspace_;
  std::vector<KernelSpec> kernels_;
  std::array<std::optional<std::size_t>, kHelpers.size()> helper_kernels_;
  PerProduct<std::size_t> first_product_kernels_{};
};

}  // namespace jitgemm::ops::moe
