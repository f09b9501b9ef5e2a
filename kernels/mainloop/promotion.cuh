// Promotion: a slab's sums leave the tensor cores, are scaled if there are block scales, and join the fp32
// totals.
#pragma once

#include "mainloop/block_scales.cuh"
#include "ptx/math.cuh"

namespace jitgemm::kernels {

/// One slab's scales for a lane's part of a Fragment shaped like `Shape`.
template <class Config, class Shape>
class FragmentScales {
 public:
  /// Where a lane's first scales lie among a slab's.
  struct Offsets {
    std::uint32_t left, right;
  };

  /// For a fragment that starts at that row and column of the tile.
  JITGEMM_DEVICE static Offsets offsets_of(std::uint32_t row, std::uint32_t column) {
    constexpr std::uint32_t kBytes = sizeof(float);
    const std::uint32_t own_column = column + (Right::kRun == 1 ? Shape::lane_column() : 0);
    return {(row + Shape::lane_row()) / std::max(Left::kRun, 1) * kBytes,
            ScaleTile<Config>::kLeftBytes + own_column / std::max(Right::kRun, 1) * kBytes};
  }

  JITGEMM_DEVICE void read(ptx::SharedAddress slab, Offsets offsets) {
    if constexpr (Left::kPresent) {
#pragma unroll
      for (int cell = 0; cell < Shape::kCellRows; ++cell) {
        const int index = Shape::row_of(cell) / Left::kRun;
        const bool is_new = cell == 0 || index != Shape::row_of(cell - 1) / Left::kRun;
        rows_[cell] =
            is_new ? ptx::load_shared<float>(slab + offsets.left + index * sizeof(float)) : rows_[cell - 1];
      }
    }
    if constexpr (Right::kPresent) {
#pragma unroll
      for (int cell = 0; cell < Shape::kCellColumns; ++cell) {
        const int column = cell * kCellSize;
        const ptx::SharedAddress address = slab + offsets.right + column / Right::kRun * sizeof(float);
        if constexpr (Right::kRun == 1) {
          columns_[cell] = ptx::load_shared<Packet<float, 2>>(address);
        } else {
          const float scale =
              column % Right::kRun == 0 ? ptx::load_shared<float>(address) : columns_[cell - 1].values[0];
          columns_[cell] = {{scale, scale}};
        }
      }
    }
  }

  /// Promotes a piece, which is a Fragment summed over this slab alone: scales it, and adds it to its part of
  /// the totals in ordinary arithmetic. `Shape` is that of the piece or of the totals.
  template <class Piece, class Totals>
  JITGEMM_DEVICE void promote(Piece& piece, Totals& totals, int first_cell_row, int first_cell_column) const {
#pragma unroll
    for (int column = 0; column < Piece::kCellColumns; ++column) {
#pragma unroll
      for (int row = 0; row < Piece::kCellRows; ++row) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
          auto& total = totals.at(first_cell_row + row, first_cell_column + column, side);
          if constexpr (ScaleTile<Config>::kPresent) {
            total = ptx::multiply_add(scale_at((first_cell_row + row) % Shape::kCellRows,
                                               (first_cell_column + column) % Shape::kCellColumns, side),
                                      widen(piece.at(row, column, side)), total);
          } else {
            total += piece.at(row, column, side);
          }
        }
      }
    }
  }

 private:
  using Left = typename Config::LeftScales;
  using Right = typename Config::RightScales;

  /// The compiler works out each distinct product once.
  [[nodiscard]] JITGEMM_DEVICE float scale_at(int row, int column, int side) const {
    if constexpr (!Right::kPresent) return rows_[row];
    if constexpr (!Left::kPresent) return columns_[column].values[side];
    return ptx::multiply(rows_[row], columns_[column].values[side]);
  }

  float rows_[Shape::kCellRows];
  Packet<float, 2> columns_[Shape::kCellColumns];
};

/// The type of a kernel's sums once all the depth is in them.
template <class Config>
using TotalOf = std::conditional_t<ScaleTile<Config>::kPresent, float, SumOf<typename Config::Left::Element>>;

}  // namespace jitgemm::kernels
