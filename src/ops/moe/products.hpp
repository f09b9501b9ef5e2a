// The layer's two products, as problems for the GEMM planner.
#pragma once

#include "ops/hardware.hpp"
#include "ops/moe/config.hpp"
#include "ops/moe/problem.hpp"

namespace jitgemm::ops::moe {

/// Whether the first product's epilogue quantises y. Otherwise 8-bit weights need a kernel that does.
bool first_product_quantizes(const MoeProblem& problem);

/// Sets MoeProblem::is_portable. Everything here expects a problem that has been through it.
MoeProblem settle_engine(MoeProblem problem, const Hardware& hardware);

/// Whether the first product reads x as it comes, rather than a quantised copy in the workspace.
inline bool reads_callers_x(const MoeProblem& problem) { return problem.x.dtype == problem.w1.b.dtype; }

/// Whether each slot has its own quantised copy of its token, since its expert's factors are in it.
inline bool smooths_tokens(const MoeProblem& problem) { return problem.w1.smooth.present(); }

/// The product that the router's weight goes into.
inline std::size_t weighted_product(const MoeProblem& problem) {
  return problem.weight_on_input ? kFirst : kSecond;
}

/// The type in which a product writes its results.
DType result_type(const MoeProblem& problem, std::size_t product);

/// A product's custom inputs are those that it has of the router's weight and y's smoothing factors, in that
/// order. Its custom scalars are the first few of the clamp's limit, alpha and beta.
gemm::GemmProblem product_of(const MoeProblem& problem, Path path, std::size_t product);

}  // namespace jitgemm::ops::moe
