// Multiplies one stage into a warp's fragment without tensor cores: true fp32, and any type on any GPU.
#pragma once

#include "tile/convert.cuh"
#include "tile/fragment.cuh"
#include "tile/tile_reader.cuh"

namespace jitgemm::kernels {

/// Each lane computes as many sums as it would hold after an mma, with one fused multiply-add for each step
/// of depth, in order. Which sums those are suits shared memory, until finish() hands them to their usual
/// lanes.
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
  JITGEMM_DEVICE static void finish(Values& sums) {
#pragma unroll
    for (int row = 0; row < Values::kCellRows; ++row) {
#pragma unroll
      for (int cell = 0; cell < Values::kCellColumns; cell += 2) {
#pragma unroll
        for (int side = 0; side < 2; ++side)
          hand_over(sums.at(row, cell, side), sums.at(row, cell + 1, side));
      }
    }
  }

 private:
  using LeftElement = typename LeftTile::Element;
  using RightElement = typename RightTile::Element;
  using Value = typename Sums::Value;
  static constexpr int kDepthPerLoad = 4;
  static constexpr int kRows = Sums::kCellRows, kColumns = 2 * Sums::kCellColumns;
  /// The neighbouring columns that a lane computes: as many as one load can bring.
  static constexpr int kColumnRun = RightTile::kDepthIsContiguous ? 2 : 4;

  /// The lane whose rows, and whose place among the four of a row, `lane` takes, and the other way round.
  /// Shared memory serves a wide load twice as fast if lanes 1 or 2 apart name the same address. So those are
  /// given the same rows and the same columns.
  JITGEMM_DEVICE static std::uint32_t counterpart_of(std::uint32_t lane) {
    return (lane & ~6U) | (lane & 2) << 1 | (lane & 4) >> 1;
  }

  /// For the same place in two cells side by side.
  JITGEMM_DEVICE static void hand_over(Value& first, Value& second) {
    const std::uint32_t lane = lane_index();
    const auto take = [](Value given, std::uint32_t from) {
      return std::bit_cast<Value>(ptx::shuffle(bits_of(given), counterpart_of(from)));
    };
    if constexpr (kColumnRun == 2) {
      first = take(first, lane);
      second = take(second, lane);
    } else {
      // Of a row's four lanes, the first two have computed the first cell, and each gives to two neighbours.
      const bool gives_first_cell = counterpart_of(lane) % 4 < 2, is_even = lane % 2 == 0;
      const std::uint32_t from = lane / 4 * 4 + lane % 4 / 2 + lane % 2 * 2;
      const Value one = take(gives_first_cell ? first : second, from);
      const Value other = take(gives_first_cell ? second : first, from ^ 2);
      first = is_even ? one : other;
      second = is_even ? other : one;
    }
  }

  JITGEMM_DEVICE void multiply_between(Sums& sums, int begin, int end) const {
    // Unrolling further would only overflow the instruction cache.
    constexpr int kUnrolledDepth = kSwizzleLines;
    const std::uint32_t lane = counterpart_of(lane_index());
#pragma unroll 1
    for (int first = begin; first < std::min(live_depth_, end); first += kUnrolledDepth) {
      const TileReader<LeftTile> left(stage_, warp_row_ + lane / 4 * Sums::kRowRun, first);
      const TileReader<RightTile> right(stage_ + LeftTile::kBytes, warp_column_ + lane % 4 * kColumnRun,
                                        first);
#pragma unroll
      for (int depth = 0; depth < kUnrolledDepth; depth += kDepthPerLoad) {
        if constexpr (RightTile::kDepthIsContiguous) {
          multiply_by_columns(sums, left, right, depth);
        } else {
          multiply_by_depth(sums, left, right, depth);
        }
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

  /// A step's worth of the lane's rows.
  struct Rows {
    LeftElement values[kRows][kDepthPerLoad];
  };

  JITGEMM_DEVICE static void read_rows(Rows& rows, const TileReader<LeftTile>& reader, int depth, int i) {
    if constexpr (LeftTile::kDepthIsContiguous) {
#pragma unroll
      for (int row = 0; row < kRows && i == 0; ++row) {
        const auto four = reader.template load<Packet<LeftElement, kDepthPerLoad>>(Sums::row_of(row), depth);
#pragma unroll
        for (int j = 0; j < kDepthPerLoad; ++j) rows.values[row][j] = four.values[j];
      }
    } else {
#pragma unroll
      for (int row = 0; row < kRows; row += Sums::kRowRun) {
        const auto run =
            reader.template load<Packet<LeftElement, Sums::kRowRun>>(Sums::row_of(row), depth + i);
#pragma unroll
        for (int j = 0; j < Sums::kRowRun; ++j) rows.values[row + j][i] = run.values[j];
      }
    }
  }

  JITGEMM_DEVICE static void add_product(Sums& sums, int row, int column, LeftElement left,
                                         RightElement right) {
    Value& sum = sums.at(row, column / 2, column % 2);
    sum = multiply_add(value_of(left), value_of(right), sum);
  }

  // A multiply-add waits if the two operands that it does not share with the one before lie in one register
  // bank. The values of a vector alternate between the banks, while a sum stays in one. So the inner loops
  // keep whichever operand was loaded along the depth, and run down and up again over the other.

  JITGEMM_DEVICE static void multiply_by_columns(Sums& sums, const TileReader<LeftTile>& left,
                                                 const TileReader<RightTile>& right, int depth) {
    Rows rows;
#pragma unroll
    for (int i = 0; i < kDepthPerLoad; ++i) read_rows(rows, left, depth, i);
#pragma unroll
    for (int cell = 0; cell < Sums::kCellColumns; ++cell) {
      using Four = Packet<RightElement, kDepthPerLoad>;
      const Four pair[2] = {right.template load<Four>(cell * kCellSize, depth),
                            right.template load<Four>(cell * kCellSize + 1, depth)};
#pragma unroll
      for (int pass = 0; pass < 2 * kDepthPerLoad; ++pass) {
        const int i = pass / 2, side = pass % 2;
#pragma unroll
        for (int j = 0; j < kRows; ++j) {
          const int row = side == 0 ? j : kRows - 1 - j;
          add_product(sums, row, 2 * cell + side, rows.values[row][i], pair[side].values[i]);
        }
      }
    }
  }

  JITGEMM_DEVICE static void multiply_by_depth(Sums& sums, const TileReader<LeftTile>& left,
                                               const TileReader<RightTile>& right, int depth) {
    Rows rows;
#pragma unroll
    for (int i = 0; i < kDepthPerLoad; ++i) {
      read_rows(rows, left, depth, i);
      Packet<RightElement, kColumnRun> runs[kColumns / kColumnRun];
#pragma unroll
      for (int column = 0; column < kColumns; column += kColumnRun)
        runs[column / kColumnRun] =
            right.template load<Packet<RightElement, kColumnRun>>(4 * column, depth + i);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) {
          const int column = row % 2 == 0 ? j : kColumns - 1 - j;
          add_product(sums, row, column, rows.values[row][i],
                      runs[column / kColumnRun].values[column % kColumnRun]);
        }
      }
    }
  }

  ptx::SharedAddress stage_;
  std::uint32_t warp_row_, warp_column_;
  int live_depth_;
};

}  // namespace jitgemm::kernels
