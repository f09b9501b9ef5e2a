// The source of a design's kernels.
#pragma once

#include <vector>

#include "ops/gemm/design.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops::gemm {

/// The problem with its run-time sizes replaced by constants, which leaves what all of its family share.
GemmProblem family_of(const GemmProblem& problem);

/// In launch order: the kernels that find the groups and that pack operands, where they are needed, and then
/// the GEMM.
std::vector<KernelSpec> kernels_of(const GemmProblem& problem, const Design& design);

}  // namespace jitgemm::ops::gemm
