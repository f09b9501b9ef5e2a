// The element types, worked out on the host with none of the library's code.
#pragma once

#include <cstdint>

#include <jitgemm/tensor.hpp>

namespace jitgemm::testing {

/// The nearest value of the type, ties to even. fp8 stops at its largest finite value.
double round_to(DType dtype, double value);

/// The bits of that value.
std::uint32_t encode(DType dtype, double value);

/// The value that those bits stand for.
double decode(DType dtype, std::uint32_t bits);

/// The largest relative error of that rounding.
double unit_roundoff(DType dtype);

bool is_fp8(DType dtype);

}  // namespace jitgemm::testing
