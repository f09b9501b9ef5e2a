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

inline float value_of(kernels::E5m2 element) {
  return value_of(kernels::F16{static_cast<std::uint16_t>(element.bits << 8U)});
}

inline float value_of(kernels::E4m3 element) {
  const std::uint32_t magnitude = element.bits & 0x7FU;
  if (magnitude == 0x7F) return std::bit_cast<float>(~kSignBit);
  return std::bit_cast<float>((element.bits & 0x80U) << 24U | magnitude << 20U) * 0x1p120F;
}

/// The bits of a float that tensor cores keep of a sum of fp8 products: 14 significant ones. The hardware
/// also cuts each product to that precision, so it is somewhat less accurate than this.
inline constexpr std::uint32_t kFp8SumMask = 0xFFFFFC00;

/// Calls `visit` with an element of each operand.
template <class Visit>
void with_elements(model::ElementTypes types, const Visit& visit) {
  const auto with_fp8 = [&](auto left) {
    return types.right == model::ElementType::e4m3 ? visit(left, kernels::E4m3{})
                                                   : visit(left, kernels::E5m2{});
  };
  switch (types.left) {
    case model::ElementType::bf16: return visit(kernels::Bf16{}, kernels::Bf16{});
    case model::ElementType::f16: return visit(kernels::F16{}, kernels::F16{});
    case model::ElementType::tf32: return visit(kernels::Tf32{}, kernels::Tf32{});
    case model::ElementType::s8: return visit(std::int8_t{}, std::int8_t{});
    case model::ElementType::e4m3: return with_fp8(kernels::E4m3{});
    case model::ElementType::e5m2: return with_fp8(kernels::E5m2{});
  }
}

}  // namespace jitgemm::emulator
