// The arguments of a fused_moe() call: checked, and brought to one plain form.
#pragma once

#include <span>

#include <jitgemm/fused_moe.hpp>

#include "ops/moe/problem.hpp"
#include "params/view.cuh"

namespace jitgemm::ops::moe {

using kernels::View;

/// The weights of one product, as gemm::ProductCall has them: B is [K, N], block scales count blocks of it,
/// and vectors run along `column_stride`. batch_strides[0] leads from one expert to the next.
struct Weights {
  View b{}, b_scale{}, bias{};
};

struct Call {
  MoeProblem problem;
  View x{}, out{};        ///< [tokens, hidden]. They may be the same memory.
  View x_scale{};         ///< [tokens, blocks], or a column. Only for a quantised x.
  View ids{}, weights{};  ///< [tokens, topk], with any strides.
  /// w1, already cut into its halves, and w2. Under Gating::gate_only there is no up.
  Weights gate, up, down;
  /// Vectors of hidden and of inter values, laid out like a bias.
  View x_smooth{}, y_smooth{};
  const std::int32_t* expert_map = nullptr;
  Clamp clamp;
};

/// Refuses arguments that break a rule. It allocates nothing, since every warm call runs it.
Call analyze(const FusedMoe& operation, const Options& options);

/// The call on one buffer for each of operands(problem).
Call call_on(const MoeProblem& problem, std::span<void* const> buffers);

}  // namespace jitgemm::ops::moe
