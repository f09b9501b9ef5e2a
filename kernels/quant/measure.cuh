// The first of two passes: finds the largest magnitudes in each part of the input, and leaves them in the
// workspace. Every block of the second pass combines the parts for itself, so nothing needs a counter.
#pragma once

#include "quant/largest.cuh"
#include "quant/patch.cuh"

namespace jitgemm::kernels {

template <class Config>
JITGEMM_DEVICE void measure_tiles(const QuantizeParams& params) {
  const Measurement& measurement = params.measurement;
  const std::uint32_t thread = ptx::thread_index();
  ptx::wait_for_previous_kernel();
  ptx::allow_next_kernel();
#pragma unroll 1
  for (std::uint32_t part = ptx::block_index(); part < measurement.parts; part += ptx::block_count()) {
    const auto [span, first_tile] = measurement.parts_per_span.divide(part);
    Chunk<typename Config::In::Element> largest;
#pragma unroll 1
    for (std::uint32_t tile = first_tile; tile < measurement.tiles_per_span;
         tile += measurement.parts_per_span.value) {
      Patch<Config> patch(params, span * measurement.tiles_per_span + tile);
      patch.template load</*kLastUse=*/false>(params.in);
      largest = patch.largest_by_column(largest);
    }
    if constexpr (Config::kCover == Cover::tensor) {
      ptx::store_global(measurement.largest + part, largest_in_block<Config::kThreads>(largest.largest()),
                        thread == 0);
    } else {
      ptx::store_global(measurement.largest + std::uint64_t{part} * kScaleBlock + thread,
                        largest_in_column<Config::kThreads>(largest), thread < kScaleBlock);
      ptx::sync_block();
    }
  }
}

/// In the second pass, the largest magnitude in this thread's share of the tensor's parts.
template <int kThreads>
JITGEMM_DEVICE float measured_in_tensor(const Measurement& measurement) {
  float largest = 0;
#pragma unroll
  for (int first = 0; first < kMaxTensorParts; first += kThreads) {
    const std::uint32_t part = first + ptx::thread_index();
    largest =
        larger_magnitude(largest, ptx::load_global(measurement.largest + part, part < measurement.parts));
  }
  return largest;
}

/// In the second pass, thread c gets the largest magnitude in the column that runs through column c of the
/// tile.
JITGEMM_DEVICE float measured_in_column(const QuantizeParams& params, const TilePlace& tile) {
  const std::uint32_t thread = ptx::thread_index(), parts = params.measurement.parts_per_span.value;
  if (thread >= kScaleBlock) return 0;
  const float* own = params.measurement.largest + std::uint64_t{tile.matrix} * parts * kScaleBlock + thread;
  float largest = 0;
#pragma unroll 4
  for (std::uint32_t part = tile.column; part < parts; part += params.tiles_per_row.value)
    largest = larger_magnitude(largest, ptx::load_global(own + std::uint64_t{part} * kScaleBlock));
  return largest;
}

}  // namespace jitgemm::kernels
