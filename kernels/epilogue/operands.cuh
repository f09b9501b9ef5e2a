// The kinds of operand that a formula may have, as one lane sees them.
//
// Each has a class `In<Results, kCells>` that serves the lane's places in a fragment of results, `kCells`
// columns of cells at a time: fetch() before them, at() for each element, and finish() after each cell.
#pragma once

#include "epilogue/store.cuh"
#include "ptx/global.cuh"
#include "scheduler/work.cuh"
#include "tile/convert.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE float read_factor(const Factor& factor) {
  return factor.address != nullptr ? ptx::load_global(factor.address) : factor.value;
}

/// One number for all the elements.
struct Scalar {
  JITGEMM_DEVICE static constexpr int registers_per_column(int /*cell_rows*/) { return 0; }

  template <class Results, int kCells>
  class In {
   public:
    JITGEMM_DEVICE In(const FormulaOperand* operand, const Place& /*place*/)
        : value_(read_factor(operand->factor)) {}

    JITGEMM_DEVICE void fetch(int /*first_column*/) {}
    [[nodiscard]] JITGEMM_DEVICE float at(int /*row*/, int /*column*/, int /*side*/) const { return value_; }
    JITGEMM_DEVICE void finish(int /*row*/, int /*column*/, Packet<bool, 2> /*keeps*/) {}

   private:
    float value_;
  };
};

/// A matrix or a vector that lies over the output. Dead places read as zero. With `kFollowsFactor` so does
/// all of it, without being touched, if the Scalar before it is zero.
template <class Form, bool kFollowsFactor = false>
struct Input {
  using Element = typename Form::Element;
  static constexpr bool kPerRow = Form::kLayout == Layout::per_row;
  static constexpr bool kPerColumn = Form::kLayout == Layout::per_column;
  static constexpr bool kLoadsPairs = Form::kLayout == Layout::row_major && Form::kAligned;

  JITGEMM_DEVICE static constexpr int registers_per_column(int cell_rows) {
    return kPerRow ? 0 : (kPerColumn ? 1 : cell_rows) * (kLoadsPairs && sizeof(Element) < 4 ? 1 : 2);
  }

  template <class Results, int kCells>
  class In {
   public:
    JITGEMM_DEVICE In(const FormulaOperand* operand, const Place& place)
        : pointer_(operand->view, place.batch, place.row, place.column),
          live_rows_(place.live_rows),
          live_columns_(place.live_columns) {
      if constexpr (kFollowsFactor) {
        if (read_factor(operand[-1].factor) == 0.0F) live_rows_ = live_columns_ = 0;
      }
    }

    JITGEMM_DEVICE void fetch(int first_column) {
      if (kPerRow && first_column > 0) return;
#pragma unroll
      for (int column = 0; column < kHeldColumns; ++column) {
        if (first_column + column >= Results::kCellColumns) break;
#pragma unroll
        for (int row = 0; row < kHeldRows; ++row)
          held_[row][column] = read_pair(Results::row_of(row), (first_column + column) * kCellSize);
      }
    }

    /// Values are widened only here, so that those in flight take fewer registers.
    [[nodiscard]] JITGEMM_DEVICE float at(int row, int column, int side) const {
      return widen(held_[row % kHeldRows][column % kHeldColumns].values[side]);
    }

    JITGEMM_DEVICE void finish(int /*row*/, int /*column*/, Packet<bool, 2> /*keeps*/) {}

   private:
    using Pair = Packet<Element, 2>;
    static constexpr int kHeldRows = kPerColumn ? 1 : Results::kCellRows;
    static constexpr int kHeldColumns = kPerRow ? 1 : kCells;

    [[nodiscard]] JITGEMM_DEVICE bool is_live(int row, int column) const {
      return (kPerColumn || row < live_rows_) && (kPerRow || column < live_columns_);
    }

    [[nodiscard]] JITGEMM_DEVICE Pair read_pair(int row, int column) const {
      if constexpr (kLoadsPairs) {
        return ptx::load_global(reinterpret_cast<const Pair*>(pointer_.at(row, column)),
                                is_live(row, column));
      } else {
        const Element first = ptx::load_global(pointer_.at(row, column), is_live(row, column));
        return {{first,
                 kPerRow ? first : ptx::load_global(pointer_.at(row, column + 1), is_live(row, column + 1))}};
      }
    }

    MatrixPointer<Form> pointer_;
    int live_rows_, live_columns_;
    Pair held_[kHeldRows][kHeldColumns];
  };
};

/// A matrix that the formula assigns to.
template <class Form>
struct Output {
  JITGEMM_DEVICE static constexpr int registers_per_column(int /*cell_rows*/) { return 0; }

  template <class Results, int kCells>
  class In {
   public:
    JITGEMM_DEVICE In(const FormulaOperand* operand, const Place& place)
        : pointer_(operand->view, place.batch, place.row, place.column), place_(place) {}

    JITGEMM_DEVICE void fetch(int /*first_column*/) {}
    JITGEMM_DEVICE float& at(int /*row*/, int /*column*/, int side) { return pair_[side] = 0.0F; }

    JITGEMM_DEVICE void finish(int row, int column, Packet<bool, 2> keeps) {
      store_pair(pointer_, place_, Results::row_of(row), column * kCellSize,
                 narrow<typename Form::Element>(keeps.values[0] ? pair_[0] : 0.0F,
                                                keeps.values[1] ? pair_[1] : 0.0F));
    }

   private:
    MatrixPointer<Form> pointer_;
    Place place_;
    float pair_[2];
  };
};

}  // namespace jitgemm::kernels
