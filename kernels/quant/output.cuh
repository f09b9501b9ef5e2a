// What the kernels of quantize() write: scales, and runs of quantised values.
#pragma once

#include "params/quantize.cuh"
#include "ptx/global.cuh"
#include "tile/batch.cuh"
#include "tile/quantize.cuh"

namespace jitgemm::kernels {

/// Chooses the scale of the block at (`row`, `column`), counted in blocks, and returns its inverse. Of the
/// threads that share a block, one `writes` it.
template <class Config>
JITGEMM_DEVICE float settle_scale(const QuantizeParams& params, float largest, const BatchIndex& batch,
                                  std::uint32_t row, std::uint32_t column, bool writes) {
  using Stored = typename Config::Scale;
  const float scale = scale_for<typename Config::Out::Element, Config::kPowerOfTwo>(largest, params.floor);
  const MatrixPointer<Form<Stored, Layout::strided>> place(params.scale, batch, row, column);
  ptx::store_global(place.at(0, 0), stored_scale<Stored>(scale), writes);
  return inverse_of(scale);
}

/// value(0) to value(kCount - 1) in the quantised type.
template <class Quantized, int kCount, class Value>
JITGEMM_DEVICE Words<kCount / 4> narrow_run(Value value) {
  Words<kCount / 4> run;
#pragma unroll
  for (int i = 0; i < kCount; i += 4) {
    const std::uint32_t low = std::bit_cast<std::uint16_t>(narrow<Quantized>(value(i), value(i + 1)));
    const std::uint32_t high = std::bit_cast<std::uint16_t>(narrow<Quantized>(value(i + 2), value(i + 3)));
    run.values[i / 4] = high << 16 | low;
  }
  return run;
}

/// Stores the first `live` bytes of a run, `stride` apart. `kWhole` promises that all of them are live or
/// none.
template <bool kAligned, bool kWhole, int kWords>
JITGEMM_DEVICE void store_run(void* first, std::int64_t stride, Words<kWords> run, int live) {
  constexpr int kBytes = sizeof(run);
  if constexpr (kAligned)
    ptx::store_global(static_cast<Words<kWords>*>(first), run, kWhole ? live > 0 : live >= kBytes);
  if constexpr (!kAligned || !kWhole) {
    if (kAligned && (live <= 0 || live >= kBytes)) return;
#pragma unroll
    for (int i = 0; i < kBytes; ++i) {
      ptx::store_global(static_cast<std::uint8_t*>(first) + i * stride,
                        static_cast<std::uint8_t>(run.values[i / 4] >> (i % 4 * 8)), i < live);
    }
  }
}

}  // namespace jitgemm::kernels
