// Global memory.
//
// Loads are volatile asm because the compiler would move a plain one above wait_for_previous_kernel(). Each
// access carries its own predicate, so that a ragged edge costs no branch.
#pragma once

#include "params/types.cuh"
#include "std/bit.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::ptx {

#define JITGEMM_IF(operand, instruction) \
  "{ .reg .pred p; setp.ne.u32 p, " operand ", 0; @p " instruction "; }"

/// The value at `address`, or zero bits if not `live`. T has 1, 2, 4, 8 or 16 bytes and is aligned to that.
template <class T>
JITGEMM_DEVICE T load_global(const T* address, bool live = true) {
  const std::uint32_t p = live;
  if constexpr (sizeof(T) == 1) {
    std::uint16_t bits = 0;
    asm volatile(JITGEMM_IF("%2", "ld.global.u8 %0, [%1]") : "+h"(bits) : "l"(address), "r"(p));
    return std::bit_cast<T>(static_cast<std::uint8_t>(bits));
  } else if constexpr (sizeof(T) == 2) {
    std::uint16_t bits = 0;
    asm volatile(JITGEMM_IF("%2", "ld.global.b16 %0, [%1]") : "+h"(bits) : "l"(address), "r"(p));
    return std::bit_cast<T>(bits);
  } else {
    Words<sizeof(T) / 4> words{};
    auto& w = words.values;
    if constexpr (sizeof(T) == 4) {
      asm volatile(JITGEMM_IF("%2", "ld.global.b32 %0, [%1]") : "+r"(w[0]) : "l"(address), "r"(p));
    } else if constexpr (sizeof(T) == 8) {
      asm volatile(JITGEMM_IF("%3", "ld.global.v2.b32 {%0, %1}, [%2]")
                   : "+r"(w[0]), "+r"(w[1])
                   : "l"(address), "r"(p));
    } else {
      asm volatile(JITGEMM_IF("%5", "ld.global.v4.b32 {%0, %1, %2, %3}, [%4]")
                   : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                   : "l"(address), "r"(p));
    }
    return std::bit_cast<T>(words);
  }
}

/// The same for data that will not be read again, whose lines the caches may then give up first.
JITGEMM_DEVICE Words<4> load_global_last_use(const Words<4>* address, bool live) {
  const std::uint32_t p = live;
  Words<4> words{};
  auto& w = words.values;
  asm volatile(JITGEMM_IF("%5", "ld.global.cs.v4.b32 {%0, %1, %2, %3}, [%4]")
               : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
               : "l"(address), "r"(p));
  return words;
}

/// A word that the previous kernel may still be writing, and so is good only for choosing what to prefetch.
/// It is kept out of L1, where a load after the wait would find it.
template <class T>
JITGEMM_DEVICE T peek_global(const T* address, bool live = true) {
  const std::uint32_t p = live;
  std::uint32_t bits = 0;
  asm volatile(JITGEMM_IF("%2", "ld.relaxed.gpu.global.b32 %0, [%1]") : "+r"(bits) : "l"(address), "r"(p));
  return std::bit_cast<T>(bits);
}

/// Brings the sectors at `address` into L2 if `live`. Unlike a load, it takes no register and is never waited
/// for. It is safe at any time, since L2 sees every later write.
JITGEMM_DEVICE void prefetch_global(const void* address, bool live) {
  const std::uint32_t p = live;
  asm volatile(JITGEMM_IF("%1", "prefetch.global.L2 [%0]")::"l"(address), "r"(p));
}

/// Stores `value` if `live`. T has 1, 2, 4, 8 or 16 bytes and is aligned to that.
template <class T>
JITGEMM_DEVICE void store_global(T* address, T value, bool live = true) {
  const std::uint32_t p = live;
  if constexpr (sizeof(T) == 1) {
    const std::uint16_t bits = std::bit_cast<std::uint8_t>(value);
    asm volatile(JITGEMM_IF("%2", "st.global.u8 [%0], %1")::"l"(address), "h"(bits), "r"(p) : "memory");
  } else if constexpr (sizeof(T) == 2) {
    const auto bits = std::bit_cast<std::uint16_t>(value);
    asm volatile(JITGEMM_IF("%2", "st.global.b16 [%0], %1")::"l"(address), "h"(bits), "r"(p) : "memory");
  } else {
    const auto words = std::bit_cast<Words<sizeof(T) / 4>>(value);
    const auto& w = words.values;
    if constexpr (sizeof(T) == 4) {
      asm volatile(JITGEMM_IF("%2", "st.global.b32 [%0], %1")::"l"(address), "r"(w[0]), "r"(p) : "memory");
    } else if constexpr (sizeof(T) == 8) {
      asm volatile(JITGEMM_IF("%3", "st.global.v2.b32 [%0], {%1, %2}")::"l"(address), "r"(w[0]), "r"(w[1]),
                   "r"(p)
                   : "memory");
    } else {
      asm volatile(JITGEMM_IF("%5", "st.global.v4.b32 [%0], {%1, %2, %3, %4}")::"l"(address), "r"(w[0]),
                   "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(p)
                   : "memory");
    }
  }
}

/// Loads what another block of this kernel wrote, past this SM's own cache.
JITGEMM_DEVICE Words<4> load_from_other_block(const Words<4>* address, bool live = true) {
  const std::uint32_t p = live;
  Words<4> words{};
  auto& w = words.values;
  asm volatile(JITGEMM_IF("%5", "ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4]")
               : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
               : "l"(address), "r"(p)
               : "memory");
  return words;
}

#undef JITGEMM_IF

/// Reads a counter. The writes that came before the increments it shows are then visible.
JITGEMM_DEVICE std::uint32_t read_counter(const std::uint32_t* counter) {
  std::uint32_t value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

/// Adds one, or wraps to zero from `last`, and returns the old value. It publishes the writes that came
/// before it, and makes visible those that came before earlier increments.
JITGEMM_DEVICE std::uint32_t increment_counter(std::uint32_t* counter, std::uint32_t last) {
  std::uint32_t old;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(old)
               : "l"(counter), "r"(last)
               : "memory");
  return old;
}

}  // namespace jitgemm::kernels::ptx
