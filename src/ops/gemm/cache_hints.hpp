// What a GEMM kernel asks of L2.
#pragma once

#include "ops/gemm/design.hpp"
#include "params/gemm.cuh"

namespace jitgemm::ops::gemm {

kernels::CacheHints cache_hints(const GemmProblem& problem, const Hardware& hardware, const Design& design);

}  // namespace jitgemm::ops::gemm
