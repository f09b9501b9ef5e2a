// The source of a design's kernels.
#pragma once

#include <vector>

#include "ops/gemm/design.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops::gemm {

/// In launch order: the kernels that find the groups and that pack operands, where they are needed, and then
/// the GEMM.
std::vector<KernelSpec> kernels_of(const GemmProblem& problem, const Design& design);

}  // namespace jitgemm::ops::gemm
