// A warp's part of the output, held in registers.
#pragma once

#include "params/geometry.cuh"
#include "tile/lanes.cuh"

namespace jitgemm::kernels {

/// Every engine leaves its sums the same way, so one epilogue serves them all. The fragment is cut into cells
/// of 8 x 8, and of each a lane holds two neighbours in one row.
constexpr int kCellSize = 8;

/// `kItsRowBlocks` blocks of 16 rows, which start `kItsBlockStride` rows apart, by `kItsColumns` columns.
/// Tensor cores fix a cell's rows as consecutive. With a `kItsRowRun` above 1, that many cells interleave
/// instead, which gives a lane runs of consecutive rows.
///
/// Index it only with constants, in unrolled loops: anything else moves it from registers to the stack.
template <class T, int kItsRowBlocks, int kItsColumns, int kItsBlockStride, int kItsRowRun = 1>
struct Fragment {
  using Value = T;
  /// The same rows, with another type and width.
  template <class U, int kWidth>
  using Of = Fragment<U, kItsRowBlocks, kWidth, kItsBlockStride, kItsRowRun>;

  static constexpr int kRowBlocks = kItsRowBlocks;
  static constexpr int kColumns = kItsColumns;
  static constexpr int kBlockStride = kItsBlockStride;
  static constexpr int kRowRun = kItsRowRun;
  static constexpr int kCellRows = kRowBlocks * 2;
  static constexpr int kCellColumns = kColumns / kCellSize;
  static constexpr int kValuesPerBlock = kColumns / 2;
  static constexpr int kValues = kRowBlocks * kValuesPerBlock;

  T values[kRowBlocks][kValuesPerBlock];

  /// Where this lane's values lie within each cell.
  JITGEMM_DEVICE static std::uint32_t lane_row() { return lane_index() / 4 * kRowRun; }
  JITGEMM_DEVICE static std::uint32_t lane_column() { return lane_index() % 4 * 2; }

  /// The first row of a row of cells.
  JITGEMM_DEVICE static constexpr int row_of(int cell_row) {
    if constexpr (kRowRun > 1) return cell_row / kRowRun * kRowRun * kCellSize + cell_row % kRowRun;
    return cell_row / 2 * kBlockStride + cell_row % 2 * kCellSize;
  }

  /// The first (`side` 0) or second (1) of this lane's two values in a cell.
  JITGEMM_DEVICE T& at(int cell_row, int cell_column, int side) {
    return values[cell_row / 2][cell_column * 4 + cell_row % 2 * 2 + side];
  }

  /// For work that does not care where a value belongs.
  JITGEMM_DEVICE T& operator[](int index) { return values[index / kValuesPerBlock][index % kValuesPerBlock]; }
};

}  // namespace jitgemm::kernels
