// Quantises tile by tile: load, agree on the scales, store. It serves every cover but whole rows.
#pragma once

#include "params/geometry.cuh"
#include "quant/patch_scales.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// `scaled(row, column)` is a value of the patch, ready to be rounded.
template <class Config, class Scaled>
JITGEMM_DEVICE void store_rows(const View& out, const Patch<Config>& patch, Scaled scaled) {
  using Out = typename Config::Out;
  const MatrixPointer<Out> destination(out, patch.tile.batch, patch.row, patch.column);
#pragma unroll
  for (int row = 0; row < Patch<Config>::kRows; ++row) {
    const auto run = narrow_run<typename Out::Element, Patch<Config>::kColumns>(
        [&](int column) { return scaled(row, column); });
    store_run<Out::kAligned, Config::In::kAligned>(destination.at(row, 0), out.column_stride, run,
                                                   patch.live_in_row(row));
  }
}

/// A patch's columns are too short to fill a sector, so the tile turns in shared memory, where each of its
/// columns becomes a line.
template <class Config, class Scaled>
JITGEMM_DEVICE void store_columns(const QuantizeParams& params, const Patch<Config>& patch, Scaled scaled) {
  using Out = typename Config::Out;
  using Own = Patch<Config>;
  static_assert(Own::kTileRows == kLineBytes);
  // Lanes write to lines that are a patch apart, so that is the step at which the chunks change places.
  const auto address_of = [](std::uint32_t row, std::uint32_t column) -> ptx::SharedAddress {
    const std::uint32_t swizzle = column / Own::kColumns % kLineChunks * kChunkBytes;
    return ptx::shared_base() + QuantizeShared::kExchange + column * kLineBytes + (row ^ swizzle);
  };
#pragma unroll
  for (int column = 0; column < Own::kColumns; ++column) {
    ptx::store_shared(
        address_of(Own::row_in_tile(), Own::column_in_tile() + column),
        narrow_run<typename Out::Element, Own::kRows>([&](int row) { return scaled(row, column); }));
  }
  ptx::sync_block();

  const std::uint32_t first_row = patch.tile.row * kScaleBlock,
                      first_column = patch.tile.column * kScaleBlock;
  const MatrixPointer<Out> destination(params.out, patch.tile.batch, first_row, first_column);
  const int row = ptx::thread_index() % kLineChunks * kChunkBytes;
#pragma unroll
  for (int pass = 0; pass < kScaleBlock; pass += Config::kThreads / kLineChunks) {
    const int column = pass + ptx::thread_index() / kLineChunks;
    const int live =
        first_column + column < params.columns ? static_cast<int>(params.rows - first_row) - row : 0;
    store_run<Out::kAligned, /*kWhole=*/false>(destination.at(row, column), 1,
                                               ptx::load_shared<Words<4>>(address_of(row, column)), live);
  }
  ptx::sync_block();
}

template <class Config>
JITGEMM_DEVICE void quantize_tile(const QuantizeParams& params, std::uint32_t tile) {
  Patch<Config> patch(params, tile);
  patch.template load<Config::kEvictsInput>(params.in);
  const auto inverses = scale_patch(params, patch);
  const auto scaled = [&](int row, int column) {
    return patch.chunks[row][column] * inverses.at(row, column);
  };
  if constexpr (Config::Out::kLayout == Layout::column_major) {
    store_columns(params, patch, scaled);
  } else {
    store_rows(params.out, patch, scaled);
  }
}

template <class Config>
JITGEMM_DEVICE void quantize_tiles(const QuantizeParams& params) {
  ptx::wait_for_previous_kernel();
  ptx::allow_next_kernel();
#pragma unroll 1
  for (std::uint32_t turn = ptx::block_index(); turn < params.tiles; turn += ptx::block_count()) {
    // A second pass runs backward, to start with what the first one left in L2.
    quantize_tile<Config>(params, takes_two_passes(Config::kCover) ? params.tiles - 1 - turn : turn);
  }
}

}  // namespace jitgemm::kernels
