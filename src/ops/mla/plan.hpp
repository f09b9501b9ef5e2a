// The launches of an mla_decode() call.
#pragma once

#include "ops/mla/call.hpp"
#include "ops/mla/cost.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops::mla {

/// Offsets in the workspace, which starts with each sequence's Pieces.
struct WorkspaceLayout {
  WorkspaceLayout(const MlaProblem& problem, std::int64_t slots);

  std::size_t slot_lse, slot_values, bytes;
};

class MlaPlan final : public Plan {
 public:
  MlaPlan(const MlaProblem& problem, const Hardware& hardware, const Design& design);

  [[nodiscard]] const Design& design() const { return design_; }
  [[nodiscard]] std::string config() const override { return design_.config.to_string(); }
  [[nodiscard]] double predicted_microseconds() const override { return time_.total; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<KernelSpec> kernels() const override;
  [[nodiscard]] ScratchSize scratch_size() const override { return {.workspace_bytes = workspace_.bytes}; }
  void bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const override;

  /// The steps of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;

 private:
  [[nodiscard]] TensorMapSpec cache_map(kernels::MlaParams& params) const;

  MlaProblem problem_;
  Design design_;
  Workload work_;
  Estimate time_;
  WorkspaceLayout workspace_;
  bool dependent_launch_;
};

std::shared_ptr<const Problem> make_problem(const MlaProblem& problem);

}  // namespace jitgemm::ops::mla
