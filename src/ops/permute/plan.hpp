// The kernel that permutes weights, and its launch.
#pragma once

#include "ops/permute/call.hpp"

namespace jitgemm::ops::permute {

class PermutePlan final : public SingleKernelPlan {
 public:
  using Definition = PermuteProblem;

  PermutePlan(const PermuteProblem& problem, const Hardware& hardware);

  [[nodiscard]] double predicted_microseconds() const override { return microseconds_; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override;
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override;

  /// The step of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;

 private:
  PermuteProblem problem_;
  kernels::PermuteParams sizes_;  ///< The parameters that no call changes.
  unsigned blocks_;
  double microseconds_;
  bool dependent_launch_;
};

}  // namespace jitgemm::ops::permute
