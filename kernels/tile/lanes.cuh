// A thread's place in its warp, and what it can learn from the other lanes.
#pragma once

#include "params/geometry.cuh"
#include "ptx/thread.cuh"
#include "std/bit.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE std::uint32_t lane_index() { return ptx::thread_index() % kWarpThreads; }

/// Taken from one lane, which tells the compiler that it is the same across the warp. What derives from it,
/// such as wgmma's descriptors, can then live in uniform registers.
JITGEMM_DEVICE std::uint32_t warp_index() { return ptx::shuffle(ptx::thread_index() / kWarpThreads, 0); }

JITGEMM_DEVICE float value_in_lane(float value, std::uint32_t lane) {
  return std::bit_cast<float>(ptx::shuffle(std::bit_cast<std::uint32_t>(value), lane));
}

/// Joins the values of each `kLanes` neighbouring lanes. With a `join` that commutes they all get the same
/// bits.
template <int kLanes, class Join>
JITGEMM_DEVICE float across_lanes(float value, Join join) {
#pragma unroll
  for (std::uint32_t distance = 1; distance < kLanes; distance *= 2)
    value = join(value, value_in_lane(value, lane_index() ^ distance));
  return value;
}

}  // namespace jitgemm::kernels
