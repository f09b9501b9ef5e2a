// The epilogue's second step: from complete sums to the values that are stored.
//
// The library writes each kernel's formula, be it built in or the caller's own, as a function of one element:
//
//     struct Formula {
//       using Operands = OperandList<Scalar, Input<Form<Bf16, Layout::per_column>>>;
//       static float apply(Position at, float acc, float alpha, float bias);
//     };
//
// A dual product's has two sums. This file runs it over a fragment.
#pragma once

#include "epilogue/activations.cuh"
#include "epilogue/operands.cuh"
#include "std/utility.cuh"

namespace jitgemm::kernels {

/// Of an element in the caller's output, whether or not the kernel's operands are swapped.
struct Position {
  int row, column, batch;
};

/// One lane's pass over a fragment. `Opened` are the operands as that lane sees them.
template <class Config, class Sums, class Results, class Members>
struct FormulaPass {
  Sums& sums;
  Results& results;
  const Members& members;
  Place place;            ///< Of the lane's first element.
  int remaining_columns;  ///< Of the output, from the warp's first on.

  /// The assembler starts loads as early as it may, even if it must spill sums for them. It moves none across
  /// a branch, so skipping what lies past the output also keeps the values in flight within what is free.
  template <int kCells, class... Opened>
  JITGEMM_DEVICE void run(Opened... operands) {
#pragma unroll
    for (int first = 0; first < Results::kCellColumns; first += kCells) {
      const int end = std::min(first + kCells, Results::kCellColumns);
      if (first == 0 || first * kCellSize < remaining_columns) {
        (operands.fetch(first), ...);
        for_cells(first, end, [&](int row, int column) { evaluate_cell(row, column, operands...); });
      } else {
        for_cells(first, end, [&](int row, int column) {
          results.at(row, column, 0) = results.at(row, column, 1) = 0.0F;
        });
      }
    }
  }

  template <class Function>
  JITGEMM_DEVICE static void for_cells(int first_column, int end_column, Function function) {
#pragma unroll
    for (int column = first_column; column < end_column; ++column) {
#pragma unroll
      for (int row = 0; row < Results::kCellRows; ++row) function(row, column);
    }
  }

  template <class... Opened>
  JITGEMM_DEVICE void evaluate_cell(int row, int column, Opened&... operands) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const int down = place.row + Results::row_of(row), across = place.column + column * kCellSize + side;
      const Position at{Config::kSwapped ? across : down, Config::kSwapped ? down : across,
                        static_cast<int>(place.batch.number)};
      const float sum = widen(sums.at(row, column, side));
      float& result = results.at(row, column, side);
      if constexpr (Config::kProducts == 1) {
        result = Config::Formula::apply(at, sum, operands.at(row, column, side)...);
      } else {
        const float second_sum = widen(sums.at(row, Results::kCellColumns + column, side));
        result = Config::Formula::apply(at, sum, second_sum, operands.at(row, column, side)...);
      }
    }
    (operands.finish(row, column, {{members.has(row, column, 0), members.has(row, column, 1)}}), ...);
  }
};

template <class... Operands>
struct OperandList {
  using Indices = std::make_index_sequence<sizeof...(Operands)>;

  /// It runs over the whole fragment before any result is stored, so an operand may be the output itself.
  /// `members` says which elements belong to the tile's group.
  template <class Config, class Sums, class Results, class Members, std::size_t... kIndices>
  JITGEMM_DEVICE static void evaluate(Sums& sums, Results& results, const Members& members,
                                      const GemmParams& params, const FormulaOperand* operands,
                                      const Place& warp_place, std::index_sequence<kIndices...> /*indices*/) {
    constexpr int kPerColumn = (Operands::registers_per_column(Results::kCellRows) + ... + 0);
    constexpr int kFitting =
        kPerColumn == 0 ? Results::kCellColumns : Config::kOperandRegisters / std::max(kPerColumn, 1);
    constexpr int kCells = std::max(std::min(kFitting, Results::kCellColumns), 1);
    const Place place = warp_place.from(Results::lane_row(), Results::lane_column());
    FormulaPass<Config, Sums, Results, Members> pass{sums, results, members, place,
                                                     static_cast<int>(params.columns - warp_place.column)};
    pass.template run<kCells>(typename Operands::template In<Results, kCells>(operands + kIndices, place)...);
  }
};

}  // namespace jitgemm::kernels
