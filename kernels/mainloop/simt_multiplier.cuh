// Multiplies one stage into a warp's fragment without tensor cores: true fp32, and any type on any GPU.
#pragma once

#include "tile/convert.cuh"
#include "tile/fragment.cuh"
#include "tile/tile_reader.cuh"

namespace jitgemm::kernels {

/// Each lane computes the sums that it would hold after an mma, one fused multiply-add for each step of
/// depth, in order. Lanes that share rows or columns read the same addresses, which shared memory broadcasts.
template <class LeftTile, class RightTile, class Sums>
class SimtMultiplier {
 public:
  static constexpr int kLoadParts = 1;
  /// There is no matrix instruction, so to a Sequencer each quarter of a stage is one, with its reads in it.
  static constexpr int kSteps = 4, kInstructions = 1, kLeftReads = 0, kRightReads = 0;
  struct Operands {};

  JITGEMM_DEVICE SimtMultiplier(ptx::SharedAddress stage, std::uint32_t warp_row, std::uint32_t warp_column,
                                int piece_column, int live_depth)
      : stage_(stage),
        warp_row_(warp_row),
        warp_column_(warp_column + piece_column),
        live_depth_(live_depth) {}

  template <class LoadPart>
  JITGEMM_DEVICE void multiply(Sums& sums, LoadPart load_part) const {
    load_part(0);
    multiply_between(sums, 0, LeftTile::kDepth);
  }

  JITGEMM_DEVICE void issue(Sums& sums, const Operands& /*operands*/, int step, int /*instruction*/) const {
    multiply_between(sums, step * LeftTile::kDepth / kSteps, (step + 1) * LeftTile::kDepth / kSteps);
  }

  template <class Values>
  JITGEMM_DEVICE static void finish(Values& /*sums*/) {}

 private:
  using LeftElement = typename LeftTile::Element;
  using RightElement = typename RightTile::Element;
  using Value = typename Sums::Value;
  static constexpr int kStep = 4;

  JITGEMM_DEVICE void multiply_between(Sums& sums, int begin, int end) const {
    // Unrolling further would only overflow the instruction cache.
    constexpr int kUnrolledDepth = Sums::kRowRun > 1 ? kSwizzleLines : kStep;
#pragma unroll 1
    for (int first = begin; first < std::min(live_depth_, end); first += kUnrolledDepth) {
      const TileReader<LeftTile> left(stage_, warp_row_ + Sums::lane_row(), first);
      const TileReader<RightTile> right(stage_ + LeftTile::kBytes, warp_column_ + Sums::lane_column(), first);
      if constexpr (Sums::kRowRun > 1) {
#pragma unroll
        for (int depth = 0; depth < kUnrolledDepth; ++depth) multiply_across(sums, left, right, depth);
      } else {
        multiply_along(sums, left, right);
      }
    }
  }

  template <class Element>
  JITGEMM_DEVICE static Value value_of(Element element) {
    if constexpr (std::is_same_v<Value, float>) {
      return widen(element);
    } else {
      return element;
    }
  }

  JITGEMM_DEVICE static Value multiply_add(Value a, Value b, Value sum) {
    if constexpr (std::is_same_v<Value, float>) {
      return ptx::multiply_add(a, b, sum);
    } else {
      return a * b + sum;
    }
  }

  /// The lane's two columns of a cell, over a step of depth.
  struct Columns {
    RightElement values[2][kStep];
  };

  JITGEMM_DEVICE static Columns read_columns(const TileReader<RightTile>& reader, int column) {
    Columns columns;
    if constexpr (RightTile::kDepthIsContiguous) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const auto four = reader.load_four(column + side, 0);
#pragma unroll
        for (int i = 0; i < kStep; ++i) columns.values[side][i] = four.values[i];
      }
    } else {
#pragma unroll
      for (int i = 0; i < kStep; ++i) {
        const auto pair = reader.template load<Packet<RightElement, 2>>(column, i);
#pragma unroll
        for (int side = 0; side < 2; ++side) columns.values[side][i] = pair.values[side];
      }
    }
    return columns;
  }

  /// For any layouts: reads four steps of depth at once.
  JITGEMM_DEVICE static void multiply_along(Sums& sums, const TileReader<LeftTile>& left_reader,
                                            const TileReader<RightTile>& right_reader) {
    Packet<LeftElement, kStep> left[Sums::kCellRows];
#pragma unroll
    for (int row = 0; row < Sums::kCellRows; ++row) left[row] = left_reader.load_four(Sums::row_of(row), 0);
#pragma unroll
    for (int column = 0; column < Sums::kCellColumns; ++column) {
      const Columns right = read_columns(right_reader, column * kCellSize);
#pragma unroll
      for (int i = 0; i < kStep; ++i) {
        add_outer_product(sums, column, [&](int row) { return left[row].values[i]; },
                          {{right.values[0][i], right.values[1][i]}});
      }
    }
  }

  /// For operands that are contiguous across the depth: reads runs of rows, one step of depth at a time. It
  /// is the faster way. A vector along the depth alternates between the two register banks while a sum stays
  /// in one, so about two in five of those multiply-adds wait for a bank, and one in five of these.
  JITGEMM_DEVICE static void multiply_across(Sums& sums, const TileReader<LeftTile>& left_reader,
                                             const TileReader<RightTile>& right_reader, int depth) {
    using Run = Packet<LeftElement, Sums::kRowRun>;
    Run left[Sums::kCellRows / Sums::kRowRun];
#pragma unroll
    for (int row = 0; row < Sums::kCellRows; row += Sums::kRowRun)
      left[row / Sums::kRowRun] = left_reader.template load<Run>(Sums::row_of(row), depth);
#pragma unroll
    for (int column = 0; column < Sums::kCellColumns; ++column) {
      add_outer_product(
          sums, column, [&](int row) { return left[row / Sums::kRowRun].values[row % Sums::kRowRun]; },
          right_reader.template load<Packet<RightElement, 2>>(column * kCellSize, depth));
    }
  }

  /// One step of depth for one column of cells. It runs down and up again, so that each multiply-add can
  /// reuse an operand of the one before.
  template <class Left>
  JITGEMM_DEVICE static void add_outer_product(Sums& sums, int column, Left left,
                                               Packet<RightElement, 2> right) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
#pragma unroll
      for (int i = 0; i < Sums::kCellRows; ++i) {
        const int row = side == 0 ? i : Sums::kCellRows - 1 - i;
        Value& sum = sums.at(row, column, side);
        sum = multiply_add(value_of(left(row)), value_of(right.values[side]), sum);
      }
    }
  }

  ptx::SharedAddress stage_;
  std::uint32_t warp_row_, warp_column_;
  int live_depth_;
};

}  // namespace jitgemm::kernels
