// How a warp finds the best of its lanes' candidates.
#pragma once

#include "ptx/warp.cuh"
#include "std/algorithm.cuh"
#include "tile/lanes.cuh"
#include "tile/numbers.cuh"

namespace jitgemm::kernels::ranking {

constexpr std::uint32_t kSignBit = 0x80000000;

JITGEMM_DEVICE float without_nan(float value) { return value == value ? value : minus_infinity(); }

/// Keys are ordered like their values, and none is 0.
JITGEMM_DEVICE std::uint32_t key_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(without_nan(value));
  return bits > kSignBit ? ~bits : bits | kSignBit;  // Both zeros get one key.
}

JITGEMM_DEVICE float value_of(std::uint32_t key) {
  return std::bit_cast<float>(key >= kSignBit ? key - kSignBit : ~key);
}

/// A key above the complement of an index. So no two are equal, and the lower index wins a tie.
using Rank = std::uint64_t;
constexpr Rank kBelowAll = 0, kAboveAll = ~Rank{0};

JITGEMM_DEVICE Rank rank_of(std::uint32_t key, std::uint32_t index) { return Rank{key} << 32 | ~index; }
JITGEMM_DEVICE std::uint32_t key_in(Rank rank) { return static_cast<std::uint32_t>(rank >> 32); }
JITGEMM_DEVICE std::uint32_t index_in(Rank rank) { return ~static_cast<std::uint32_t>(rank); }

JITGEMM_DEVICE std::uint32_t largest_in_warp(std::uint32_t value) {
  if constexpr (ptx::kCapability >= 80) {
    return ptx::reduce_max(value);
  } else {
#pragma unroll
    for (std::uint32_t distance = 1; distance < kWarpThreads; distance *= 2)
      value = std::max(value, ptx::shuffle(value, lane_index() ^ distance));
    return value;
  }
}

JITGEMM_DEVICE Rank best_in_warp(Rank own) {
  const std::uint32_t key = largest_in_warp(key_in(own));
  return Rank{key} << 32 | largest_in_warp(key_in(own) == key ? static_cast<std::uint32_t>(own) : 0);
}

/// Every lane gets the same bits.
JITGEMM_DEVICE float sum_in_warp(float value) {
  return across_lanes<kWarpThreads>(value, [](float a, float b) { return a + b; });
}

}  // namespace jitgemm::kernels::ranking
