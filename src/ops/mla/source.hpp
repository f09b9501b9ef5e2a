// The generated source of attention and of its merge.
#pragma once

#include "ops/mla/cost.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops::mla {

KernelSpec attention_kernel(const MlaProblem& problem, const Design& design);
KernelSpec merge_kernel(const MlaProblem& problem, const MergeShape& shape);

}  // namespace jitgemm::ops::mla
