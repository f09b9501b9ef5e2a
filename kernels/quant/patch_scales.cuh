// How the threads of a tile agree on its scales. Each function writes them, and gives every thread the
// inverses for its own patch.
#pragma once

#include "quant/measure.cuh"
#include "quant/output.cuh"

namespace jitgemm::kernels {

/// An axis with only one is broadcast.
template <int kRows, int kColumns>
struct Inverses {
  float values[kRows][kColumns];

  [[nodiscard]] JITGEMM_DEVICE float at(int row, int column) const {
    return values[row % kRows][column % kColumns];
  }
};

/// A row of a tile lies within one warp, so no warp waits for another. Each lane divides for one row only.
template <class Config>
JITGEMM_DEVICE auto scale_rows(const QuantizeParams& params, const Patch<Config>& patch) {
  constexpr int kRows = Patch<Config>::kRows, kLanes = Patch<Config>::kLanes;
  float largest[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) largest[i] = patch.chunks[i].largest();
  const int lane = ptx::thread_index() % kWarpThreads, own_row = lane % kLanes;
  const float inverse = settle_scale<Config>(params, largest_across_lanes<kLanes>(largest), patch.tile.batch,
                                             patch.row + own_row, patch.tile.column,
                                             own_row < std::min(patch.live_rows, kRows));
  Inverses<kRows, 1> inverses;
#pragma unroll
  for (int i = 0; i < kRows; ++i) inverses.values[i][0] = value_in_lane(inverse, lane - own_row + i);
  return inverses;
}

/// Thread c brings the `largest` magnitude for column c of the tile.
template <class Config>
JITGEMM_DEVICE auto scale_columns(const QuantizeParams& params, const TilePlace& tile, float largest) {
  constexpr int kColumns = Patch<Config>::kColumns;
  const std::uint32_t thread = ptx::thread_index();
  const ptx::SharedAddress shared = ptx::shared_base() + QuantizeShared::kColumnInverses;
  if (thread < kScaleBlock) {
    const std::uint32_t column = tile.column * kScaleBlock + thread;
    const bool writes = column < params.columns && (Config::kCover == Cover::column_block || tile.row == 0);
    ptx::store_shared(shared + thread * sizeof(float),
                      settle_scale<Config>(params, largest, tile.batch, tile.row, column, writes));
  }
  ptx::sync_block();
  Inverses<1, kColumns> inverses;
#pragma unroll
  for (int i = 0; i < kColumns; i += 4) {
    const auto four =
        ptx::load_shared<Packet<float, 4>>(shared + (Patch<Config>::column_in_tile() + i) * sizeof(float));
#pragma unroll
    for (int j = 0; j < 4; ++j) inverses.values[0][i + j] = four.values[j];
  }
  return inverses;
}

/// One scale serves the whole tile, and each thread brings a magnitude toward it.
template <class Config>
JITGEMM_DEVICE Inverses<1, 1> scale_tile(const QuantizeParams& params, const TilePlace& tile,
                                         float magnitude) {
  const bool is_first = tile.matrix == 0 && tile.row == 0 && tile.column == 0;
  const bool writes = ptx::thread_index() == 0 && (Config::kCover == Cover::square_block || is_first);
  const float largest = largest_in_block<Config::kThreads>(magnitude);
  return {{{settle_scale<Config>(params, largest, tile.batch, tile.row, tile.column, writes)}}};
}

template <class Config>
JITGEMM_DEVICE auto scale_patch(const QuantizeParams& params, const Patch<Config>& patch) {
  constexpr int kThreads = Config::kThreads;
  if constexpr (Config::kCover == Cover::row_block) {
    return scale_rows(params, patch);
  } else if constexpr (Config::kCover == Cover::column_block) {
    return scale_columns<Config>(params, patch.tile, largest_in_column<kThreads>(patch.largest_by_column()));
  } else if constexpr (Config::kCover == Cover::column) {
    const float largest = measured_in_column(params, patch.tile);
    ptx::sync_block();  // The last tile's inverses have been read.
    return scale_columns<Config>(params, patch.tile, largest);
  } else if constexpr (Config::kCover == Cover::square_block) {
    return scale_tile<Config>(params, patch.tile, patch.largest_by_column().largest());
  } else {
    return scale_tile<Config>(params, patch.tile, measured_in_tensor<kThreads>(params.measurement));
  }
}

}  // namespace jitgemm::kernels
