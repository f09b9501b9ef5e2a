// The router's kernel and its launch.
#pragma once

#include "ops/route/call.hpp"

namespace jitgemm::ops::route {

class RoutePlan final : public SingleKernelPlan {
 public:
  using Definition = RouteProblem;

  RoutePlan(const RouteProblem& problem, const Hardware& hardware);

  [[nodiscard]] double predicted_microseconds() const override { return microseconds_; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override;
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override;

  /// The step of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& /*scratch*/, Steps& steps) const {
    steps.add(0, blocks_, dependent_launch_).make_parameters<kernels::RouteParams>() = call.params;
  }

 private:
  RouteProblem problem_;
  unsigned blocks_;
  double microseconds_;
  bool dependent_launch_;
};

}  // namespace jitgemm::ops::route
