// The ways in which a layer may be run.
#pragma once

#include <vector>

#include "ops/hardware.hpp"
#include "ops/moe/products.hpp"

namespace jitgemm::ops::moe {

/// A path, on which any config of the first product goes with any of the second. Neither list is empty.
struct PathSpace {
  Path path;
  std::int32_t most_tokens;
  PerProduct<std::vector<gemm::Config>> configs;
};

/// What is pinned, or else all that is worth considering. The first path takes any number of tokens, and
/// the decode path comes last.
std::vector<PathSpace> search_space(const MoeProblem& problem, const Hardware& hardware,
                                    const Target& target);

/// Keeps few enough configs to compile ahead of time, whatever the problem's number of tokens.
void narrow_to_menu(PathSpace& space, const MoeProblem& problem, const Hardware& hardware);

}  // namespace jitgemm::ops::moe
