// A family's menu: few enough kernels to compile ahead of time, and among them a good one for any run-time
// size.
#pragma once

#include <vector>

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// Picks from `designs`, which must not be empty. The result depends only on the problem's family.
std::vector<Design> select_menu(const GemmProblem& problem, const Hardware& hardware,
                                const std::vector<Design>& designs);

/// Picks at most `most`, for a caller that knows better which problems stand for its family. One of them
/// can take any size.
std::vector<Design> select_menu(const std::vector<GemmProblem>& samples, const Hardware& hardware,
                                const std::vector<Design>& designs, std::size_t most);

}  // namespace jitgemm::ops::gemm
