// A block takes a tile of 128 columns. Each thread holds a patch of it: one chunk from each of a few
// consecutive rows, all of which are loaded before any is used.
#pragma once

#include "params/quantize.cuh"
#include "ptx/thread.cuh"
#include "quant/chunk.cuh"
#include "tile/batch.cuh"

namespace jitgemm::kernels {

/// Where a tile lies.
struct TilePlace {
  std::uint32_t matrix;
  std::uint32_t row, column;  ///< Counted in tiles.
  BatchIndex batch;

  JITGEMM_DEVICE static TilePlace of(const QuantizeParams& params, std::uint32_t tile) {
    const auto [matrix, tile_in_matrix] = params.tiles_per_matrix.divide(tile);
    const auto [row, column] = params.tiles_per_row.divide(tile_in_matrix);
    return {matrix, row, column, BatchIndex::of(matrix, params.batch)};
  }
};

template <class Config>
struct Patch {
  using Element = typename Config::In::Element;
  static constexpr int kRows = Config::kLoads;
  static constexpr int kColumns = Chunk<Element>::kSize;
  /// The neighbouring lanes whose patches lie side by side across the tile.
  static constexpr int kLanes = kScaleBlock / kColumns;
  static constexpr int kTileRows = Config::kThreads / kLanes * kRows;

  JITGEMM_DEVICE static std::uint32_t row_in_tile() { return ptx::thread_index() / kLanes * kRows; }
  JITGEMM_DEVICE static std::uint32_t column_in_tile() { return ptx::thread_index() % kLanes * kColumns; }

  JITGEMM_DEVICE Patch(const QuantizeParams& params, std::uint32_t index)
      : tile(TilePlace::of(params, index)),
        row(tile.row * kTileRows + row_in_tile()),
        column(tile.column * kScaleBlock + column_in_tile()),
        live_rows(static_cast<int>(params.rows - row)),
        live_columns(static_cast<int>(params.columns - column)) {}

  /// What lies beyond the matrix reads as zero, which changes no scale.
  template <bool kLastUse>
  JITGEMM_DEVICE void load(const View& in) {
    const MatrixPointer<typename Config::In> source(in, tile.batch, row, column);
#pragma unroll
    for (int i = 0; i < kRows; ++i)
      chunks[i].template load<Config::In::kAligned, kLastUse>(source.at(i, 0), in.column_stride,
                                                              live_in_row(i));
  }

  [[nodiscard]] JITGEMM_DEVICE int live_in_row(int i) const { return i < live_rows ? live_columns : 0; }

  /// The larger of `largest` and the magnitudes in each column.
  [[nodiscard]] JITGEMM_DEVICE Chunk<Element> largest_by_column(Chunk<Element> largest = {}) const {
#pragma unroll
    for (int i = 0; i < kRows; ++i) largest.take_larger(chunks[i]);
    return largest;
  }

  TilePlace tile;
  std::uint32_t row, column;    ///< Of its first element, in the matrix.
  int live_rows, live_columns;  ///< From there to the matrix's edges.
  Chunk<Element> chunks[kRows];
};

}  // namespace jitgemm::kernels
