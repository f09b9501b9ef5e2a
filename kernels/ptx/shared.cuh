// Shared memory, addressed by 32-bit offsets.
#pragma once

#include "params/types.cuh"
#include "std/bit.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::ptx {

using SharedAddress = std::uint32_t;

/// The start of the block's shared memory: a multiple of 1024, as swizzled tiles need.
JITGEMM_DEVICE SharedAddress shared_base() {
  extern __shared__ __align__(1024) unsigned char shared_memory[];
  return static_cast<SharedAddress>(__cvta_generic_to_shared(shared_memory));
}

/// T has 1, 2, 4, 8 or 16 bytes, and `address` is a multiple of that.
template <class T>
JITGEMM_DEVICE T load_shared(SharedAddress address) {
  if constexpr (sizeof(T) == 1) {
    std::uint16_t bits;
    asm volatile("ld.shared.u8 %0, [%1];" : "=h"(bits) : "r"(address) : "memory");
    return std::bit_cast<T>(static_cast<std::uint8_t>(bits));
  } else if constexpr (sizeof(T) == 2) {
    std::uint16_t bits;
    asm volatile("ld.shared.b16 %0, [%1];" : "=h"(bits) : "r"(address) : "memory");
    return std::bit_cast<T>(bits);
  } else {
    Words<sizeof(T) / 4> words;
    auto& w = words.values;
    if constexpr (sizeof(T) == 4) {
      asm volatile("ld.shared.b32 %0, [%1];" : "=r"(w[0]) : "r"(address) : "memory");
    } else if constexpr (sizeof(T) == 8) {
      asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "r"(address) : "memory");
    } else {
      asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "r"(address)
                   : "memory");
    }
    return std::bit_cast<T>(words);
  }
}

/// T has 1, 2, 4, 8 or 16 bytes, and `address` is a multiple of that.
template <class T>
JITGEMM_DEVICE void store_shared(SharedAddress address, T value) {
  if constexpr (sizeof(T) == 1) {
    const std::uint16_t bits = std::bit_cast<std::uint8_t>(value);
    asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "h"(bits) : "memory");
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(address), "h"(std::bit_cast<std::uint16_t>(value))
                 : "memory");
  } else {
    const auto words = std::bit_cast<Words<sizeof(T) / 4>>(value);
    const auto& w = words.values;
    if constexpr (sizeof(T) == 4) {
      asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(w[0]) : "memory");
    } else if constexpr (sizeof(T) == 8) {
      asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(w[0]), "r"(w[1]) : "memory");
    } else {
      asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(w[0]), "r"(w[1]), "r"(w[2]),
                   "r"(w[3])
                   : "memory");
    }
  }
}

/// Atomically adds one to a 32-bit word. From sm_80, lanes that name the same word cost no more than one.
JITGEMM_DEVICE void increment_shared(SharedAddress address) {
  asm volatile("red.shared.add.u32 [%0], 1;" ::"r"(address) : "memory");
}

/// Stores four 8x8 matrices of 16-bit values, one from each word. Lane l holds columns 2(l%4) and 2(l%4)+1 of
/// row l/4 of each, and gives the address of row l%8 of matrix l/8. The whole warp calls it. Needs sm_90.
JITGEMM_DEVICE void store_matrices(SharedAddress row_address, Words<4> words) {
  const auto& w = words.values;
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
               "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3])
               : "memory");
}

/// Orders this thread's ordinary accesses to shared memory before later ones by the copy engine or by wgmma.
JITGEMM_DEVICE void fence_for_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

}  // namespace jitgemm::kernels::ptx
