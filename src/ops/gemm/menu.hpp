// A family's menu: few enough kernels to compile ahead of time, and among them a good one for any run-time
// size.
#pragma once

#include <vector>

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// Picks from `designs`, which must not be empty. The result depends only on the problem's family.
std::vector<Design> select_menu(const GemmProblem& problem, const Hardware& hardware,
                                const std::vector<Design>& designs);

}  // namespace jitgemm::ops::gemm
