// The element types, as bits.
#pragma once

#include <bit>
#include <cstdint>

#include "element_type.cuh"

namespace jitgemm::emulator {

inline constexpr std::uint32_t kSignBit = 0x80000000;
inline constexpr std::uint32_t kInfinityBits = 0x7F800000;
inline constexpr std::uint32_t kTf32Mask = 0xFFFFE000;

constexpr bool is_nan(std::uint32_t bits) { return (bits & ~kSignBit) > kInfinityBits; }

/// Shifts right, rounding to the nearest, ties to even.
constexpr std::uint32_t shift_to_nearest(std::uint32_t bits, unsigned shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1U)) >> shift;
}

/// What tensor cores take an element to be.
inline float value_of(kernels::Bf16 element) {
  return std::bit_cast<float>(std::uint32_t{element.bits} << 16U);
}
inline float value_of(kernels::Tf32 element) { return std::bit_cast<float>(element.bits & kTf32Mask); }
inline float value_of(std::int8_t element) { return element; }

inline float value_of(kernels::F16 element) {
  const std::uint32_t magnitude = element.bits & 0x7FFFU;
  const std::uint32_t sign = (element.bits & 0x8000U) << 16U;
  if (magnitude >= 0x7C00) return std::bit_cast<float>(sign | kInfinityBits | magnitude << 13U);
  // The exponents' biases differ by 112, and the product makes a subnormal normal.
  return std::bit_cast<float>(sign | magnitude << 13U) * 0x1p112F;
}

/// Calls `visit` with an element of that type.
template <class Visit>
void with_element(model::ElementType type, const Visit& visit) {
  switch (type) {
    case model::ElementType::bf16: return visit(kernels::Bf16{});
    case model::ElementType::f16: return visit(kernels::F16{});
    case model::ElementType::tf32: return visit(kernels::Tf32{});
    case model::ElementType::s8: return visit(std::int8_t{});
  }
}

}  // namespace jitgemm::emulator
