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
  static constexpr int kStepDepth = 4;
  static constexpr int kSteps = LeftTile::kDepth / kStepDepth;
  static constexpr int kLoadParts = 1;
  /// Of each step.
  static constexpr int kLeftReads = Sums::kRowBlocks, kRightReads = Sums::kCellColumns / 2;
  static constexpr int kInstructions = kLeftReads * kRightReads;

  struct Operands {
    Words<2> left[kLeftReads], right[kRightReads];
  };

  JITGEMM_DEVICE VoltaMultiplier(ptx::SharedAddress stage, std::uint32_t warp_row, std::uint32_t warp_column,
                                 int piece_column, int /*live_depth*/)
      : left_(stage, warp_row + from_lane_bits(0, 4, 2, 1), 0),
        right_(stage + LeftTile::kBytes, warp_column + piece_column + from_lane_bits(0, 1, 3, 4), 0) {}

  template <class LoadPart>
  JITGEMM_DEVICE void multiply(Sums& sums, LoadPart load_part) const {
    load_part(0);
#pragma unroll 2
    for (int depth = 0; depth < LeftTile::kDepth; depth += kStepDepth) {
      Operands operands;
#pragma unroll
      for (int block = 0; block < kLeftReads; ++block) operands.left[block] = read(left_, block, depth);
#pragma unroll
      for (int pair = 0; pair < kRightReads; ++pair) {
        operands.right[pair] = read(right_, pair, depth);
#pragma unroll
        for (int block = 0; block < kLeftReads; ++block) multiply_add(sums, operands, block, pair);
      }
    }
  }

  JITGEMM_DEVICE void read_left(Operands& operands, int step, int first, int end) const {
#pragma unroll
    for (int block = first; block < end; ++block)
      operands.left[block] = read(left_, block, step * kStepDepth);
  }

  JITGEMM_DEVICE void read_right(Operands& operands, int step, int first, int end) const {
#pragma unroll
    for (int pair = first; pair < end; ++pair) operands.right[pair] = read(right_, pair, step * kStepDepth);
  }

  JITGEMM_DEVICE static void issue(Sums& sums, const Operands& operands, int /*step*/, int instruction) {
    multiply_add(sums, operands, instruction % kLeftReads, instruction / kLeftReads);
  }

  template <class Values>
  JITGEMM_DEVICE static void finish(Values& sums) {
    const std::uint32_t holder = from_lane_bits(2, 0, 4, 1) + (lane_index() >> 3 & 1) * 16;
#pragma unroll
    for (int i = 0; i < Values::kValues; ++i) {
      sums[i] = value_in_lane(sums[i], holder);
    }
  }

 private:
  /// A step of one block of 16 rows.
  template <class Tile>
  JITGEMM_DEVICE static Words<2> read(const TileReader<Tile>& reader, int block, int depth) {
    return std::bit_cast<Words<2>>(reader.load_four(block * kFragmentRows, depth));
  }

  JITGEMM_DEVICE static void multiply_add(Sums& sums, const Operands& operands, int block, int pair) {
    float* held = &sums.at(2 * block, 2 * pair, 0);
    Packet<float, 8> eight;
#pragma unroll
    for (int i = 0; i < 8; ++i) eight.values[i] = held[i];
    eight = ptx::mma_8x8x4_f16(eight, operands.left[block], operands.right[pair]);
#pragma unroll
    for (int i = 0; i < 8; ++i) held[i] = eight.values[i];
  }

  /// The number whose bits, from the lowest, are those bits of the lane's index.
  JITGEMM_DEVICE static std::uint32_t from_lane_bits(int first, int second, int third, int fourth) {
    const auto bit = [](int position) { return lane_index() >> position & 1; };
    return bit(first) + 2 * bit(second) + 4 * bit(third) + 8 * bit(fourth);
  }

  TileReader<LeftTile> left_;
  TileReader<RightTile> right_;
};

}  // namespace jitgemm::kernels
