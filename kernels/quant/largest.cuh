// The largest of the magnitudes that several threads hold.
#pragma once

#include "params/geometry.cuh"
#include "params/quantize.cuh"
#include "ptx/shared.cuh"
#include "quant/chunk.cuh"
#include "tile/lanes.cuh"

namespace jitgemm::kernels {

/// Each of `kLanes` neighbouring lanes brings `kCount` magnitudes, and lane l gets the largest of those with
/// index l % kCount. In each round a lane hands half of its indices over to its partner, so all of them
/// together take about as many shuffles as there are indices.
template <int kLanes, int kCount>
JITGEMM_DEVICE float largest_across_lanes(float (&magnitudes)[kCount]) {
  static_assert(kCount <= kLanes);
  const std::uint32_t lane = lane_index();
#pragma unroll
  for (int distance = 1; distance < kCount; distance *= 2) {
    const bool keeps_odd = (lane & distance) != 0;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      if (i >= kCount / distance / 2) continue;
      const float even = magnitudes[2 * i], odd = magnitudes[2 * i + 1];
      magnitudes[i] =
          larger_magnitude(keeps_odd ? odd : even, value_in_lane(keeps_odd ? even : odd, lane ^ distance));
    }
  }
  float largest = magnitudes[0];
#pragma unroll
  for (int distance = kCount; distance < kLanes; distance *= 2)
    largest = larger_magnitude(largest, value_in_lane(largest, lane ^ distance));
  return largest;
}

/// Every thread calls it, and gets the result.
template <int kThreads>
JITGEMM_DEVICE float largest_in_block(float magnitude) {
  constexpr int kWarps = kThreads / kWarpThreads;
  float own[] = {magnitude};
  own[0] = largest_across_lanes<kWarpThreads>(own);
  if constexpr (kWarps > 1) {
    const std::uint32_t thread = ptx::thread_index();
    const ptx::SharedAddress results = ptx::shared_base() + QuantizeShared::kWarpResults;
    if (thread % kWarpThreads == 0)
      ptx::store_shared(results + thread / kWarpThreads * sizeof(float), own[0]);
    ptx::sync_block();
    own[0] = ptx::load_shared<float>(results + thread % kWarps * sizeof(float));
    ptx::sync_block();
  }
  return largest_across_lanes<kWarps>(own);
}

/// The threads' chunks of magnitudes, in order, form rows of 128 columns. Every thread calls it, and thread c
/// gets the largest in column c. The block must synchronise before it uses the exchange area again.
template <int kThreads, class Element>
JITGEMM_DEVICE float largest_in_column(const Chunk<Element>& magnitudes) {
  constexpr int kRows = kThreads * Chunk<Element>::kSize / kScaleBlock;
  const std::uint32_t thread = ptx::thread_index();
  const ptx::SharedAddress exchange = ptx::shared_base() + QuantizeShared::kExchange;
  ptx::store_shared(exchange + thread * kChunkBytes, magnitudes.words());
  ptx::sync_block();
  float largest = 0;
  if (thread < kScaleBlock) {
#pragma unroll 8
    for (int row = 0; row < kRows; ++row) {
      const ptx::SharedAddress address = exchange + (row * kScaleBlock + thread) * sizeof(Element);
      largest = larger_magnitude(largest, widen(ptx::load_shared<Element>(address)));
    }
  }
  return largest;
}

}  // namespace jitgemm::kernels
