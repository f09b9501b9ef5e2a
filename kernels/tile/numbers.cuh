// Constants and arithmetic that any kernel may need.
#pragma once

#include "std/bit.cuh"
#include "std/cstdint.cuh"

namespace jitgemm::kernels {

constexpr float kLog2OfE = 1.4426950408889634F, kLnOf2 = 0.6931471805599453F;

JITGEMM_DEVICE float minus_infinity() { return std::bit_cast<float>(0xFF800000U); }

JITGEMM_DEVICE std::uint32_t divide_up(std::uint32_t a, std::uint32_t b) { return (a + b - 1) / b; }

}  // namespace jitgemm::kernels
