// Single elements of a product in fp64, each with a bound on the error of sound arithmetic.
#pragma once

#include <span>
#include <string>

#include "bench/gemm/product.hpp"

namespace jitgemm::bench {

/// The spacing of fp32 numbers, relative to their value.
inline constexpr double kUlp = 0x1p-23;

/// a @ b + c + bias with its scales. `prefix` picks the operands: "up_" for a dual GEMM's second product.
[[nodiscard]] Estimate linear_part(const Product& product, std::span<const Contents> contents, Place place,
                                   const std::string& prefix);

[[nodiscard]] Estimate activated(Activation activation, Estimate x);
/// What a dual GEMM without custom code makes of its two products.
[[nodiscard]] Estimate combined(const Product& product, Estimate gate, Estimate up);
[[nodiscard]] Estimate rounded(DType dtype, Estimate x);

}  // namespace jitgemm::bench
