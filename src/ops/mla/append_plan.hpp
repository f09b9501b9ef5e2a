// The kernel of mla_append(), and its launch.
#pragma once

#include "ops/mla/append_call.hpp"

namespace jitgemm::ops::mla {

class AppendPlan final : public SingleKernelPlan {
 public:
  using Definition = AppendProblem;

  AppendPlan(const AppendProblem& problem, const Hardware& hardware);

  [[nodiscard]] double predicted_microseconds() const override { return microseconds_; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override;
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override;

  /// The step of a call that poses this plan's problem. It allocates nothing.
  void bind(const AppendCall& call, const Scratch& /*scratch*/, Steps& steps) const {
    steps.add(0, blocks_, dependent_launch_).make_parameters<kernels::AppendParams>() = call.params;
  }

 private:
  AppendProblem problem_;
  unsigned blocks_;
  double microseconds_;
  bool dependent_launch_;
};

}  // namespace jitgemm::ops::mla
