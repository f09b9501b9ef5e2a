// One design, settled for one problem.
#pragma once

#include "ops/quantize/call.hpp"
#include "ops/quantize/cost.hpp"
#include "ops/quantize/source.hpp"

namespace jitgemm::ops::quantize {

class QuantizePlan final : public Plan {
 public:
  QuantizePlan(const QuantizeProblem& problem, const Hardware& hardware, const Design& design,
               const Workload& work);

  [[nodiscard]] std::string config() const override { return design_.config.to_string(); }
  [[nodiscard]] double predicted_microseconds() const override { return time_.total; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override { return kernels_of(design_); }
  [[nodiscard]] ScratchSize scratch_size() const override {
    return {.workspace_bytes = measurement_bytes(design_, work_.parts())};
  }
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override {
    bind(call_on(problem_, operands), scratch, steps);
  }

  /// The steps of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;

 private:
  QuantizeProblem problem_;
  Design design_;
  Workload work_;
  Estimate time_;
  kernels::QuantizeParams sizes_;  ///< The parameters that no call changes.
  bool dependent_launch_;
};

}  // namespace jitgemm::ops::quantize
