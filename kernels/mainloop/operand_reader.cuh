// Reads a tensor core's operand from a tile into a warp's registers.
#pragma once

#include "ptx/mma.cuh"
#include "tile/fragment.cuh"
#include "tile/tile_reader.cuh"

namespace jitgemm::kernels {

/// An operand is 16 rows by 32 bytes, as four matrices of 8 rows by 16 bytes. A lane holds a word of each. An
/// instruction wants left's with the rows running fastest, and right's with the depth.
template <class Tile, bool kRowsFastest>
struct OperandMatrices {
  static constexpr int kDepth = kChunkBytes / sizeof(typename Tile::Element);
  /// From one matrix to the next along each axis.
  static constexpr int kRowStride = kRowsFastest ? 1 : 2, kDepthStride = kRowsFastest ? 2 : 1;
};

/// With one ldmatrix, to which eight lanes give the lines of each matrix.
template <class Tile, bool kRowsFastest>
class MatrixReader {
 public:
  JITGEMM_DEVICE MatrixReader(ptx::SharedAddress tile, std::uint32_t warp_row)
      : reader_(tile, warp_row + own_row(), own_depth()) {}

  /// The operand that starts that far from the warp's first row and the tile's first step of depth.
  [[nodiscard]] JITGEMM_DEVICE Words<4> read(int rows, int depth) const {
    return ptx::load_matrices<!Tile::kDepthIsContiguous>(reader_.at(rows, depth));
  }

 private:
  using Matrices = OperandMatrices<Tile, kRowsFastest>;

  JITGEMM_DEVICE static std::uint32_t own_row() {
    const int matrix = lane_index() / kCellSize;
    return matrix / Matrices::kRowStride % 2 * kCellSize +
           (Tile::kDepthIsContiguous ? lane_index() % kCellSize : 0);
  }
  JITGEMM_DEVICE static std::uint32_t own_depth() {
    const int matrix = lane_index() / kCellSize;
    return matrix / Matrices::kDepthStride % 2 * Matrices::kDepth +
           (Tile::kDepthIsContiguous ? 0 : lane_index() % kCellSize);
  }

  TileReader<Tile> reader_;
};

/// Word by word, for tf32 whose depth is not contiguous: ldmatrix transposes only 16-bit values.
template <class Tile, bool kRowsFastest>
class TurningReader {
 public:
  JITGEMM_DEVICE TurningReader(ptx::SharedAddress tile, std::uint32_t warp_row)
      : first_(at_half(tile, warp_row, is_odd())), second_(at_half(tile, warp_row, !is_odd())) {}

  [[nodiscard]] JITGEMM_DEVICE Words<4> read(int rows, int depth) const {
    Words<4> operand;
#pragma unroll
    for (int cell = 0; cell < 2; ++cell) {
      const auto first = first_.template load<std::uint32_t>(rows + cell * kCellSize, depth);
      const auto second = second_.template load<std::uint32_t>(rows + cell * kCellSize, depth);
      operand.values[cell * Matrices::kRowStride] = is_odd() ? second : first;
      operand.values[cell * Matrices::kRowStride + Matrices::kDepthStride] = is_odd() ? first : second;
    }
    return operand;
  }

 private:
  using Matrices = OperandMatrices<Tile, kRowsFastest>;

  /// These lanes read the second half of the depth first. Each load then covers all the banks.
  JITGEMM_DEVICE static bool is_odd() { return lane_index() % 2 == 1; }

  JITGEMM_DEVICE static TileReader<Tile> at_half(ptx::SharedAddress tile, std::uint32_t warp_row,
                                                 bool is_second) {
    return {tile, warp_row + lane_index() / Matrices::kDepth,
            lane_index() % Matrices::kDepth + (is_second ? Matrices::kDepth : 0)};
  }

  TileReader<Tile> first_, second_;
};

template <class Tile, bool kRowsFastest>
using OperandReader = std::conditional_t<Tile::kDepthIsContiguous || sizeof(typename Tile::Element) == 2,
                                         MatrixReader<Tile, kRowsFastest>, TurningReader<Tile, kRowsFastest>>;

}  // namespace jitgemm::kernels
