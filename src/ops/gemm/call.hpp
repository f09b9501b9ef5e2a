// The arguments of a gemm() call: checked, and brought to one plain form.
#pragma once

#include <array>
#include <span>

#include <jitgemm/gemm.hpp>

#include "ops/gemm/problem.hpp"
#include "params/view.cuh"

namespace jitgemm::ops::gemm {

using kernels::View;

struct Call {
  GemmProblem problem;
  /// Innermost first, with as many merged as can be. Unused axes have size 1.
  std::array<std::int64_t, kernels::kMaxBatchAxes> batch_sizes{1, 1, 1, 1};
  View a{}, b{}, out{}, c{}, bias{}, a_scale{}, b_scale{};
  Scalar alpha = 1, beta = 1;
};

/// Refuses arguments that break a rule. It allocates nothing, since every warm call runs it.
Call analyze(const Gemm& operation, const Options& options);

/// The call on one buffer for each of operands(problem).
Call call_on(const GemmProblem& problem, std::span<void* const> buffers);

/// The largest step, in elements, of which every batch stride is a multiple. It is the stride of a tensor
/// map's third axis, which can then reach every matrix however many batch axes there are.
std::int64_t common_batch_stride(const View& view);

}  // namespace jitgemm::ops::gemm
