// The arguments of a quantize() call: checked, and brought to one plain form.
#pragma once

#include <array>
#include <span>

#include <jitgemm/quantize.hpp>

#include "ops/quantize/problem.hpp"

namespace jitgemm::ops::quantize {

using kernels::View;

/// A view has a stride of 0 along each axis of size 1.
struct Call {
  QuantizeProblem problem;
  /// Innermost first. Unused axes have size 1.
  std::array<std::int64_t, kernels::kMaxBatchAxes> batch_sizes{1, 1, 1, 1};
  View in{}, out{}, scale{};
  float floor = OutputScale{}.floor;
};

/// Refuses arguments that break a rule. It allocates nothing, since every warm call runs it.
Call analyze(const Quantize& operation, const Options& options);

/// The call on one buffer for each of operands(problem).
Call call_on(const QuantizeProblem& problem, std::span<void* const> buffers);

}  // namespace jitgemm::ops::quantize
