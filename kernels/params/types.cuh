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
