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
  JITGEMM_DEVICE static void multiply(Sums& sums, ptx::SharedAddress stage, std::uint32_t warp_row,
                                      std::uint32_t warp_column) {
    // One period of the swizzle at a time. Unrolling further would only overflow the instruction cache.
#pragma unroll 1
    for (int first = 0; first < LeftTile::kDepth; first += kSwizzleLines) {
      const TileReader<LeftTile> left_reader(stage, warp_row + lane_row(), first);
      const TileReader<RightTile> right_reader(stage + LeftTile::kBytes, warp_column + lane_column(), first);
#pragma unroll
      for (int depth = 0; depth < kSwizzleLines; depth += kStep)
        multiply_step(sums, left_reader, right_reader, depth);
    }
  }

  JITGEMM_DEVICE static void finish(Sums& /*sums*/) {}

 private:
  using Element = typename LeftTile::Element;
  using Value = typename Sums::Value;
  static constexpr int kStep = 4;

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
    Element values[2][kStep];
  };

  JITGEMM_DEVICE static Columns read_columns(const TileReader<RightTile>& reader, int column, int depth) {
    Columns columns;
    if constexpr (RightTile::kDepthIsContiguous) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const auto four = reader.load_four(column + side, depth);
#pragma unroll
        for (int i = 0; i < kStep; ++i) columns.values[side][i] = four.values[i];
      }
    } else {
#pragma unroll
      for (int i = 0; i < kStep; ++i) {
        const auto pair = reader.template load<Packet<Element, 2>>(column, depth + i);
#pragma unroll
        for (int side = 0; side < 2; ++side) columns.values[side][i] = pair.values[side];
      }
    }
    return columns;
  }

  JITGEMM_DEVICE static void multiply_step(Sums& sums, const TileReader<LeftTile>& left_reader,
                                           const TileReader<RightTile>& right_reader, int depth) {
    Packet<Element, kStep> left[Sums::kCellRows];
#pragma unroll
    for (int row = 0; row < Sums::kCellRows; ++row)
      left[row] = left_reader.load_four(Sums::row_of(row), depth);
#pragma unroll
    for (int column = 0; column < Sums::kCellColumns; ++column) {
      const Columns right = read_columns(right_reader, column * kCellSize, depth);
#pragma unroll
      for (int i = 0; i < kStep; ++i) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
#pragma unroll
          for (int row = 0; row < Sums::kCellRows; ++row) {
            Value& sum = sums.at(row, column, side);
            sum = multiply_add(value_of(left[row].values[i]), value_of(right.values[side][i]), sum);
          }
        }
      }
    }
  }
};

}  // namespace jitgemm::kernels
