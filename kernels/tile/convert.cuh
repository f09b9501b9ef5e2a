// Between element types and the float in which epilogues compute.
#pragma once

#include "params/formats.cuh"
#include "params/types.cuh"
#include "ptx/math.cuh"
#include "std/algorithm.cuh"
#include "std/bit.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

/// The fields of a float.
namespace f32 {
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr std::uint32_t kMagnitudeMask = 0x7FFFFFFF;
constexpr std::uint32_t kNan = 0x7FFFFFFF;

JITGEMM_DEVICE float power_of_two(int exponent) {
  return std::bit_cast<float>((exponent + kBias) << kMantissaBits);
}
}  // namespace f32

JITGEMM_DEVICE float widen(float value) { return value; }
JITGEMM_DEVICE float widen(std::int32_t value) { return static_cast<float>(value); }
JITGEMM_DEVICE float widen(F16 value) { return ptx::to_float(value); }
JITGEMM_DEVICE float widen(Bf16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }
JITGEMM_DEVICE float widen(E5m2 value) { return widen(F16{static_cast<std::uint16_t>(value.bits << 8)}); }

JITGEMM_DEVICE float widen(E4m3 value) {
  using Format = Fp8Format<E4m3>;
  const std::uint32_t sign = value.bits & 0x80U, magnitude = value.bits & 0x7FU;
  const std::uint32_t bits = magnitude == Format::kNan
                                 ? f32::kNan
                                 : sign << 24 | magnitude << (f32::kMantissaBits - Format::kMantissaBits);
  // The product corrects the bias, and makes a subnormal normal.
  return std::bit_cast<float>(bits) * f32::power_of_two(f32::kBias - Format::kBias);
}

JITGEMM_DEVICE float widen(E8m0 value) {
  // The smallest, 2^-127, is a subnormal float.
  const std::uint32_t bits = value.bits == 0xFF ? f32::kNan
                                                : std::max(std::uint32_t{value.bits} << f32::kMantissaBits,
                                                           1U << (f32::kMantissaBits - 1));
  return std::bit_cast<float>(bits);
}

JITGEMM_DEVICE std::uint32_t bits_of(float sum) { return ptx::bits_of(sum); }
JITGEMM_DEVICE std::uint32_t bits_of(std::int32_t sum) { return sum; }

/// Rounds to the nearest, ties to even, on GPUs that have no instruction for it.
JITGEMM_DEVICE Bf16 round_to_bf16(float value) {
  constexpr std::uint16_t kNan = 0x7FFF;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto rounded = static_cast<std::uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
  return {value != value ? kNan : rounded};
}

/// The same for E4m3 or E5m2, which saturate.
template <class Fp8>
JITGEMM_DEVICE Fp8 round_to_fp8(float value) {
  using Format = Fp8Format<Fp8>;
  constexpr int kDropped = f32::kMantissaBits - Format::kMantissaBits;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude =
      std::min(bits & f32::kMagnitudeMask, std::bit_cast<std::uint32_t>(float{kLargestFinite<Fp8>}));
  // The adder does the rounding: beside `large`, a float's last place is one step of the result.
  constexpr std::uint32_t kLowestBinade = f32::kBias + 1 - Format::kBias;
  const std::uint32_t binade = std::max(magnitude >> f32::kMantissaBits, kLowestBinade);
  const std::uint32_t large = (binade + kDropped) << f32::kMantissaBits;
  const std::uint32_t steps =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + std::bit_cast<float>(large)) - large;
  const std::uint32_t code = ((binade - kLowestBinade) << Format::kMantissaBits) + steps;
  return {value != value ? Format::kNan : static_cast<std::uint8_t>(code | (bits >> 24 & 0x80))};
}

/// Two results in the output's type, each rounded once. The 8-bit types saturate, and fp8 keeps a NaN.
template <class Out, class Value>
JITGEMM_DEVICE Packet<Out, 2> narrow(Value first, Value second) {
  if constexpr (std::is_same_v<Out, Value>) {
    return std::bit_cast<Packet<Out, 2>>(Words<2>{{bits_of(first), bits_of(second)}});
  } else if constexpr (std::is_same_v<Out, std::int8_t>) {
    return {{ptx::to_int8(first), ptx::to_int8(second)}};
  } else if constexpr (ptx::kCapability >= (sizeof(Out) == 1 ? 89 : 80)) {
    return ptx::to_pair<Out>(first, second);
  } else if constexpr (sizeof(Out) == 1) {
    return {{round_to_fp8<Out>(first), round_to_fp8<Out>(second)}};
  } else if constexpr (std::is_same_v<Out, F16>) {
    return {{ptx::to_f16(first), ptx::to_f16(second)}};
  } else {
    return {{round_to_bf16(first), round_to_bf16(second)}};
  }
}

/// What is left of a value once it has been stored as T.
template <class T>
JITGEMM_DEVICE float rounded_to(float value) {
  return widen(narrow<T>(value, value).values[0]);
}

/// Integer products are summed exactly, and all others in fp32.
template <class Element>
using SumOf = std::conditional_t<std::is_same_v<Element, std::int8_t>, std::int32_t, float>;

}  // namespace jitgemm::kernels
