// How a block quantises a row with one scale. It holds the row's first segment in registers, and reads only
// the others twice.
#pragma once

#include "quant/largest.cuh"

namespace jitgemm::kernels {

/// `largest_at(column)` measures the segment that starts there. `load(column)` reads it for the last time, as
/// something with a largest(), which `store(segment, inverse)` writes. `settle(largest)` chooses the row's
/// scale and returns its inverse.
template <int kThreads, std::uint32_t kSegmentColumns, class Measure, class Load, class Settle, class Store>
JITGEMM_DEVICE void quantize_whole_row(std::uint32_t columns, Measure largest_at, Load load, Settle settle,
                                       Store store) {
  float largest = 0;
#pragma unroll 1
  for (std::uint32_t column = kSegmentColumns; column < columns; column += kSegmentColumns)
    largest = larger_magnitude(largest, largest_at(column));
  const auto held = load(0);
  const float inverse = settle(largest_in_block<kThreads>(larger_magnitude(largest, held.largest())));
  store(held, inverse);
#pragma unroll 1
  for (std::uint32_t column = kSegmentColumns; column < columns; column += kSegmentColumns)
    store(load(column), inverse);
}

}  // namespace jitgemm::kernels
