// The argument of the kernels of quantize(), and the shapes that the host must know too.
#pragma once

#include "params/view.cuh"
#include "std/algorithm.cuh"

namespace jitgemm::kernels {

/// The values that share one scale.
enum class Cover : std::uint8_t {
  tensor,
  row,
  column,
  row_block,     ///< 1 x 128.
  column_block,  ///< 128 x 1.
  square_block,  ///< 128 x 128.
};

/// These span many tiles, so a first kernel has to measure them.
JITGEMM_HOST_DEVICE constexpr bool takes_two_passes(Cover cover) {
  return cover == Cover::tensor || cover == Cover::column;
}

/// The first pass cuts a tensor into at most this many parts.
constexpr int kMaxTensorParts = 1024;

/// Where things lie in shared memory.
struct QuantizeShared {
  static constexpr int kMaxWarps = 32;
  static constexpr int kWarpResults = 0;
  static constexpr int kColumnInverses = kWarpResults + kMaxWarps * sizeof(float);
  /// Holds a chunk from each thread, and later a tile on its way to a transposed output.
  static constexpr int kExchange = kColumnInverses + kScaleBlock * sizeof(float);

  JITGEMM_HOST_DEVICE static constexpr int bytes(int threads, bool transposes) {
    return kExchange + std::max(threads * kChunkBytes, transposes ? kScaleBlock * kScaleBlock : 0);
  }
};

/// The first pass. A span is the whole tensor or, for columns, one matrix. Its tiles are dealt out in turn to
/// its parts, and if their number is a multiple of the tiles in a row, each part keeps to the same columns.
struct Measurement {
  float* largest;  ///< For each part, one magnitude or one for each column of a tile.
  std::uint32_t parts, tiles_per_span;
  Divisor parts_per_span;
};

/// If the input has a contiguous axis, it runs along these rows: the host transposes the views to make it so.
struct QuantizeParams {
  View in, out;
  View scale;  ///< Counts blocks, and has a stride of 0 along an axis that one scale covers.
  BatchShape batch;
  std::uint32_t rows, columns;
  float floor;
  /// Tiles are numbered along the rows. Under Cover::row, each row is one.
  std::uint32_t tiles;
  Divisor tiles_per_matrix, tiles_per_row;
  Measurement measurement;
};

}  // namespace jitgemm::kernels
