// The element types, beside float, std::int8_t and std::int32_t.
#pragma once

#include "std/cstdint.cuh"

namespace jitgemm::kernels {

struct Bf16 {
  std::uint16_t bits;
};

struct F16 {
  std::uint16_t bits;
};

/// fp8 with 4 bits of exponent and 3 of mantissa. It reaches 448, and has no infinity.
struct E4m3 {
  std::uint8_t bits;
};

/// fp8 with 5 bits of exponent and 2 of mantissa: the upper byte of an F16.
struct E5m2 {
  std::uint8_t bits;
};

/// The exponent of a float by itself: 2 to the power of (bits - 127), or NaN for 255.
struct E8m0 {
  std::uint8_t bits;
};

/// A float of which tensor cores read only the upper 19 bits.
struct Tf32 {
  std::uint32_t bits;
};

/// Values that move together in one access of up to 16 bytes. The first lies in the lowest bits.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Packet {
  T values[kCount];
};

template <int kCount>
using Words = Packet<std::uint32_t, kCount>;

}  // namespace jitgemm::kernels
