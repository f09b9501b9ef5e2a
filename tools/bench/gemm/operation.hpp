#pragma once

#include "bench/operation.hpp"

namespace jitgemm::bench {

/// For gemm, grouped_gemm and dual_gemm.
[[nodiscard]] std::unique_ptr<const Operation> gemm_operation(const Problem& problem);

}  // namespace jitgemm::bench
