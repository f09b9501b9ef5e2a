// Atomic arithmetic on global memory. None of it orders other accesses.
#pragma once

#include "params/types.cuh"
#include "ptx/thread.cuh"
#include "std/bit.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels::ptx {

/// Whether add_global() takes this Packet of float, F16 or Bf16.
template <class Whole>
constexpr bool kCanAddGlobal = std::is_same_v<Whole, Packet<float, 1>> ||
                               std::is_same_v<Whole, Packet<F16, 2>> ||
                               (kCapability >= 90 && (sizeof(Whole) == 4 || sizeof(Whole) == 16));

/// Adds each element by itself, rounding to the nearest. Subnormal floats count as zero.
template <class T, int kCount>
JITGEMM_DEVICE void add_global(Packet<T, kCount>* address, Packet<T, kCount> addend) {
  const auto words = std::bit_cast<Words<sizeof(addend) / 4>>(addend);
  const auto& w = words.values;
  if constexpr (std::is_same_v<T, float> && kCount == 1) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(addend.values[0]) : "memory");
  } else if constexpr (std::is_same_v<T, float>) {
    const auto& v = addend.values;
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "f"(v[0]), "f"(v[1]),
                 "f"(v[2]), "f"(v[3])
                 : "memory");
  } else if constexpr (kCount == 2 && std::is_same_v<T, F16>) {
    asm volatile("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(address), "r"(w[0]) : "memory");
  } else if constexpr (kCount == 2) {
    asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" ::"l"(address), "r"(w[0]) : "memory");
  } else if constexpr (std::is_same_v<T, F16>) {
    asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(w[0]), "r"(w[1]),
                 "r"(w[2]), "r"(w[3])
                 : "memory");
  } else {
    asm volatile("red.global.add.noftz.v4.bf16x2 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(w[0]),
                 "r"(w[1]), "r"(w[2]), "r"(w[3])
                 : "memory");
  }
}

/// Adds one, or wraps to zero from `last`, and returns the old value.
JITGEMM_DEVICE std::uint32_t take_ticket(std::uint32_t* counter, std::uint32_t last) {
  std::uint32_t old;
  asm volatile("atom.global.inc.u32 %0, [%1], %2;" : "=r"(old) : "l"(counter), "r"(last) : "memory");
  return old;
}

/// Stores `desired` if it finds `expected`, and returns what it found. `Bits` has 2 or 4 bytes.
template <class Bits>
JITGEMM_DEVICE Bits compare_and_swap(Bits* address, Bits expected, Bits desired) {
  Bits found;
  if constexpr (sizeof(Bits) == 2) {
    asm volatile("atom.global.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(found)
                 : "l"(address), "h"(expected), "h"(desired)
                 : "memory");
  } else {
    asm volatile("atom.global.cas.b32 %0, [%1], %2, %3;"
                 : "=r"(found)
                 : "l"(address), "r"(expected), "r"(desired)
                 : "memory");
  }
  return found;
}

}  // namespace jitgemm::kernels::ptx
