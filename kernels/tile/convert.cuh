// Between element types and the float in which epilogues compute.
#pragma once

#include "params/types.cuh"
#include "ptx/math.cuh"
#include "std/bit.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE float widen(float value) { return value; }
JITGEMM_DEVICE float widen(F16 value) { return ptx::to_float(value); }
JITGEMM_DEVICE float widen(Bf16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

JITGEMM_DEVICE std::uint32_t bits_of(float sum) { return ptx::bits_of(sum); }
JITGEMM_DEVICE std::uint32_t bits_of(std::int32_t sum) { return sum; }

/// Rounds to the nearest, ties to even, on GPUs that have no instruction for it.
JITGEMM_DEVICE Bf16 round_to_bf16(float value) {
  constexpr std::uint16_t kNan = 0x7FFF;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto rounded = static_cast<std::uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
  return {value != value ? kNan : rounded};
}

/// Two results in the output's type, each rounded once.
template <class Out, class Value>
JITGEMM_DEVICE Packet<Out, 2> narrow(Value first, Value second) {
  if constexpr (std::is_same_v<Out, Value>) {
    return std::bit_cast<Packet<Out, 2>>(Words<2>{{bits_of(first), bits_of(second)}});
  } else if constexpr (ptx::kCapability >= 80) {
    return ptx::to_pair<Out>(first, second);
  } else if constexpr (std::is_same_v<Out, F16>) {
    return {{ptx::to_f16(first), ptx::to_f16(second)}};
  } else {
    return {{round_to_bf16(first), round_to_bf16(second)}};
  }
}

}  // namespace jitgemm::kernels
