// Multiplies one stage of f16 into a warp's fragment with sm_70's 8x8x4 instruction.
#pragma once

#include "ptx/mma.cuh"
#include "tile/fragment.cuh"
#include "tile/tile_reader.cuh"

namespace jitgemm::kernels {

/// The four products of one instruction make up 16 x 16 sums. Which row and column each lane feeds in is
/// chosen so that it gets back the eight sums of some lane of a Fragment, in order. finish() hands them to
/// that lane.
template <class LeftTile, class RightTile, class Sums>
class VoltaMultiplier {
 public:
  static constexpr int kLoadParts = 1;

  template <class LoadPart>
  JITGEMM_DEVICE static void multiply(Sums& sums, ptx::SharedAddress stage, std::uint32_t warp_row,
                                      std::uint32_t warp_column, int /*live_depth*/, LoadPart load_part) {
    load_part(0);
    const TileReader<LeftTile> left_reader(stage, warp_row + from_lane_bits(0, 4, 2, 1), 0);
    const TileReader<RightTile> right_reader(stage + LeftTile::kBytes,
                                             warp_column + from_lane_bits(0, 1, 3, 4), 0);
#pragma unroll 2
    for (int depth = 0; depth < LeftTile::kDepth; depth += 4) {
      Words<2> left[Sums::kRowBlocks];
#pragma unroll
      for (int block = 0; block < Sums::kRowBlocks; ++block) {
        left[block] = std::bit_cast<Words<2>>(left_reader.load_four(block * kFragmentRows, depth));
      }
#pragma unroll
      for (int cell = 0; cell < Sums::kCellColumns; cell += 2) {
        const auto right = std::bit_cast<Words<2>>(right_reader.load_four(cell * kCellSize, depth));
#pragma unroll
        for (int block = 0; block < Sums::kRowBlocks; ++block) {
          float* held = &sums.at(2 * block, cell, 0);
          Packet<float, 8> eight;
#pragma unroll
          for (int i = 0; i < 8; ++i) eight.values[i] = held[i];
          eight = ptx::mma_8x8x4_f16(eight, left[block], right);
#pragma unroll
          for (int i = 0; i < 8; ++i) held[i] = eight.values[i];
        }
      }
    }
  }

  JITGEMM_DEVICE static void finish(Sums& sums) {
    const std::uint32_t holder = from_lane_bits(2, 0, 4, 1) + (lane_index() >> 3 & 1) * 16;
#pragma unroll
    for (int i = 0; i < Sums::kValues; ++i) {
      sums[i] = std::bit_cast<float>(ptx::shuffle(std::bit_cast<std::uint32_t>(sums[i]), holder));
    }
  }

 private:
  /// The number whose bits, from the lowest, are those bits of the lane's index.
  JITGEMM_DEVICE static std::uint32_t from_lane_bits(int first, int second, int third, int fourth) {
    const auto bit = [](int position) { return lane_index() >> position & 1; };
    return bit(first) + 2 * bit(second) + 4 * bit(third) + 8 * bit(fourth);
  }
};

}  // namespace jitgemm::kernels
