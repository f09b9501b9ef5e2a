// The element types on the host.
#pragma once

#include <cstdint>

#include <jitgemm/tensor.hpp>

namespace jitgemm::bench {

/// The bits of the element nearest to `value`, which must be finite and within the type's range.
[[nodiscard]] std::uint32_t encode(DType dtype, double value);
[[nodiscard]] double decode(DType dtype, std::uint32_t bits);

/// The least power of two that is not below `value`, which must be positive.
[[nodiscard]] double power_of_two_above(double value);

/// The most that rounding to the type changes a value of at most this magnitude. Integers are exact.
[[nodiscard]] double rounding_error(DType dtype, double magnitude);
[[nodiscard]] double largest_finite(DType dtype);

[[nodiscard]] inline bool is_integer(DType dtype) { return dtype == DType::i8 || dtype == DType::i32; }
[[nodiscard]] inline bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }

}  // namespace jitgemm::bench
