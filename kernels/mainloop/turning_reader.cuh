// wgmma transposes only 16-bit operands. But it takes left from registers too, so ordinary loads can turn a
// left of tf32 whose depth is not contiguous, which would otherwise need a copy in global memory.
#pragma once

#include "tile/fragment.cuh"
#include "tile/tile_reader.cuh"

namespace jitgemm::kernels {

/// A lane holds four values of each step: of two rows, 8 apart, and in each the two halves of the depth.
template <class Tile>
class TurningReader {
 public:
  JITGEMM_DEVICE TurningReader(ptx::SharedAddress tile, std::uint32_t warp_row)
      : first_(at_half(tile, warp_row, is_odd())), second_(at_half(tile, warp_row, !is_odd())) {}

  /// For the warp's 16 rows, or those that many rows further on.
  [[nodiscard]] JITGEMM_DEVICE Words<4> read(int rows, int step) const {
    Words<4> operand;
#pragma unroll
    for (int cell = 0; cell < 2; ++cell) {
      const auto first = first_.template load<std::uint32_t>(rows + cell * kCellSize, step * 2 * kHalfDepth);
      const auto second =
          second_.template load<std::uint32_t>(rows + cell * kCellSize, step * 2 * kHalfDepth);
      operand.values[cell] = is_odd() ? second : first;
      operand.values[2 + cell] = is_odd() ? first : second;
    }
    return operand;
  }

 private:
  static constexpr int kHalfDepth = 4;

  /// These lanes read the second half first. Each load then covers all the banks.
  JITGEMM_DEVICE static bool is_odd() { return lane_index() % 2 == 1; }

  JITGEMM_DEVICE static TileReader<Tile> at_half(ptx::SharedAddress tile, std::uint32_t warp_row,
                                                 bool is_second) {
    // The rows below a low tile are dropped. They repeat its own, since what follows it may still be filling.
    if constexpr (Tile::kBoxesPerSlab == 1) warp_row %= Tile::kLineElements;
    return {tile, warp_row + lane_index() / kHalfDepth,
            lane_index() % kHalfDepth + (is_second ? kHalfDepth : 0)};
  }

  TileReader<Tile> first_, second_;
};

}  // namespace jitgemm::kernels
