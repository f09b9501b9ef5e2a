// Adds to global memory that other blocks add to as well. Each addition rounds, and their order varies.
#pragma once

#include "ptx/atomic.cuh"
#include "tile/convert.cuh"

namespace jitgemm::kernels {

/// T is float, F16 or Bf16. It takes the widest instruction that the GPU has.
template <class T, int kCount>
JITGEMM_DEVICE void accumulate(Packet<T, kCount>* address, Packet<T, kCount> addend, bool live) {
  using Whole = Packet<T, kCount>;
  if constexpr (ptx::kCanAddGlobal<Whole>) {
    if (live) ptx::add_global(address, addend);
  } else if constexpr (sizeof(Whole) > 4) {
    using Half = Packet<T, kCount / 2>;
    const auto halves = std::bit_cast<Packet<Half, 2>>(addend);
    accumulate(reinterpret_cast<Half*>(address), halves.values[0], live);
    accumulate(reinterpret_cast<Half*>(address) + 1, halves.values[1], live);
  } else if (live) {
    using Bits = std::conditional_t<kCount == 1, std::uint16_t, std::uint32_t>;
    // The first guess is no load, so that nothing but atomics touches the address.
    Bits expected, found = 0;
    do {
      expected = found;
      auto sum = std::bit_cast<Whole>(expected);
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        sum.values[i] = narrow<T>(widen(sum.values[i]) + widen(addend.values[i]), 0.0F).values[0];
      found = ptx::compare_and_swap(reinterpret_cast<Bits*>(address), expected, std::bit_cast<Bits>(sum));
    } while (found != expected);
  }
}

}  // namespace jitgemm::kernels
