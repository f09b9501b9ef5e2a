// Narrow floating-point formats, as bits.
#pragma once

#include <bit>
#include <cstdint>

namespace jitgemm::emulator {

inline constexpr std::uint32_t kSignBit = 0x80000000;
inline constexpr std::uint32_t kInfinityBits = 0x7F800000;
inline constexpr std::uint32_t kTf32Mask = 0xFFFFE000;

constexpr bool is_nan(std::uint32_t bits) { return (bits & ~kSignBit) > kInfinityBits; }

/// Shifts right, rounding to the nearest, ties to even.
constexpr std::uint32_t shift_to_nearest(std::uint32_t bits, unsigned shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1U)) >> shift;
}

inline float f16_to_float(std::uint16_t half) {
  const std::uint32_t magnitude = half & 0x7FFFU;
  const std::uint32_t sign = (half & 0x8000U) << 16U;
  if (magnitude >= 0x7C00) return std::bit_cast<float>(sign | kInfinityBits | magnitude << 13U);
  // The exponents' biases differ by 112, and the product makes a subnormal normal.
  return std::bit_cast<float>(sign | magnitude << 13U) * 0x1p112F;
}

}  // namespace jitgemm::emulator
