// One design, settled for one problem.
#pragma once

#include <optional>

#include "ops/gemm/call.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/gemm/formula.hpp"
#include "ops/gemm/workspace.hpp"
#include "ops/operation.hpp"
#include "params/gemm.cuh"

namespace jitgemm::ops::gemm {

class GemmPlan final : public Plan {
 public:
  GemmPlan(const GemmProblem& problem, const Hardware& hardware, const Design& design,
           const Prediction& prediction);

  [[nodiscard]] std::string config() const override { return design_.config.to_string(); }
  [[nodiscard]] double predicted_microseconds() const override { return prediction_.estimate.total; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override;
  [[nodiscard]] ScratchSize scratch_size() const override { return scratch_size_; }
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override {
    bind(call_on(problem_, operands), scratch, steps);
  }

  /// The steps of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;

  [[nodiscard]] const Design& design() const { return design_; }

  /// What the kernel that finds the groups needs to know, for a caller that has Routing::has_table.
  [[nodiscard]] kernels::GroupTableParams group_table(const Groups& groups, const Scratch& scratch) const;

  /// A view with its sizes.
  struct Stack;

 private:
  /// Points each of `inputs` that is packed at its copy.
  void bind_packing(const Call& call, const Scratch& scratch, std::span<Stack, 3> inputs, Step& step) const;
  void bind_inputs(const Call& call, std::span<const Stack, 3> inputs, kernels::GemmParams& params,
                   Step& step) const;
  void bind_formula(const Call& call, kernels::FormulaOperand* operands) const;

  GemmProblem problem_;
  Design design_;
  Extents extents_;
  Prediction prediction_;
  kernels::Schedule schedule_;
  std::vector<FormulaOperand> formula_operands_;
  unsigned blocks_;
  bool dependent_launch_;
  kernels::CacheHints hints_;
  WorkspaceLayout workspace_;
  ScratchSize scratch_size_;
};

}  // namespace jitgemm::ops::gemm
