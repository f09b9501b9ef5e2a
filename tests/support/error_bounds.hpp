// What a correct kernel may be off by, which the references of all products share.
#pragma once

#include <cmath>
#include <cstdint>

namespace jitgemm::testing {

/// As a part of the sum of the terms' magnitudes. Tensor cores truncate as they add. With signs at random,
/// errors and partial sums both grow as a square root.
inline double f32_sum_error(std::int64_t terms) {
  return 0x1p-23 * (4 + std::sqrt(static_cast<double>(terms)));
}

/// The same for fp8. Tensor cores cut each product 13 bits below the largest of the sum so far, and the
/// errors of terms with random signs mostly cancel.
inline constexpr double kFp8SumError = 0x1p-9;

/// As a part of the magnitudes that go in: a few exact operations in fp32, and a few approximate ones.
inline constexpr double kStepError = 0x1p-22, kFunctionError = 0x1p-20;

/// No silu or gelu is steeper.
inline constexpr double kSteepestSlope = 1.13;

}  // namespace jitgemm::testing
