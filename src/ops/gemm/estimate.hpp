#pragma once

#include "ops/gemm/cost.hpp"

namespace jitgemm::ops::gemm {

/// How long the design takes over the problem, shared out that way.
Estimate estimate(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                  const Extents& extents, const Workload& work, const Calibration& calibration);

}  // namespace jitgemm::ops::gemm
