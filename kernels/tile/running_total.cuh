#pragma once

#include "ptx/shared.cuh"
#include "std/algorithm.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// The sum or maximum of the values of this lane and all lower ones. The whole warp calls it.
template <bool kIsMaximum = false>
JITGEMM_DEVICE std::uint32_t running_total_in_warp(std::uint32_t value) {
#pragma unroll
  for (std::uint32_t distance = 1; distance < kWarpThreads; distance *= 2) {
    const std::uint32_t earlier = ptx::shuffle(value, (lane_index() - distance) % kWarpThreads);
    if (lane_index() >= distance) value = kIsMaximum ? std::max(value, earlier) : value + earlier;
  }
  return value;
}

/// A running sum or maximum over the block's threads, which carries on from one call to the next. It
/// takes a word for each warp at the start of shared memory.
template <int kThreads, bool kIsMaximum = false>
class RunningTotal {
 public:
  JITGEMM_DEVICE explicit RunningTotal(std::uint32_t start) : total_(start) {}

  /// Takes in each thread's value, and returns the total of all that came before this thread's.
  JITGEMM_DEVICE std::uint32_t before(std::uint32_t value) {
    constexpr int kWarps = kThreads / kWarpThreads;
    const std::uint32_t lane = lane_index(), warp = warp_index();
    value = running_total_in_warp<kIsMaximum>(value);
    ptx::sync_block();
    if (lane == kWarpThreads - 1) ptx::store_shared(ptx::shared_base() + warp * sizeof(value), value);
    ptx::sync_block();

    const std::uint32_t in_warp = ptx::shuffle(value, (lane - 1) % kWarpThreads);
    std::uint32_t result = 0;
#pragma unroll
    for (std::uint32_t other = 0; other < kWarps; ++other) {
      if (other == warp) result = lane == 0 ? total_ : join(total_, in_warp);
      total_ = join(total_, ptx::load_shared<std::uint32_t>(ptx::shared_base() + other * sizeof(value)));
    }
    return result;
  }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t total() const { return total_; }

 private:
  JITGEMM_DEVICE static std::uint32_t join(std::uint32_t a, std::uint32_t b) {
    return kIsMaximum ? std::max(a, b) : a + b;
  }

  std::uint32_t total_;
};

}  // namespace jitgemm::kernels
