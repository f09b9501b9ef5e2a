// Stores that go straight from a warp's registers to the output.
//
// Four lanes hold a row of a cell, which in 16 bits is half a sector. L2 takes far longer over halves than
// over whole ones, so where it can the warp first trades values until four lanes side by side hold a sector.
#pragma once

#include "ptx/global.cuh"
#include "ptx/warp.cuh"
#include "scheduler/work.cuh"
#include "tile/convert.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// A lane's two neighbours in a cell, rounded.
template <class Out, class Values>
JITGEMM_DEVICE Packet<Out, 2> pair_at(Values& values, int cell_row, int cell_column) {
  return narrow<Out>(values.at(cell_row, cell_column, 0), values.at(cell_row, cell_column, 1));
}

/// Stores two neighbours in a row, as far as they are live. `out` and `place` are at the lane's first
/// element.
template <class Form>
JITGEMM_DEVICE void store_pair(const MatrixPointer<Form>& out, const Place& place, int row, int column,
                               Packet<typename Form::Element, 2> pair) {
  const bool live = row < place.live_rows && column < place.live_columns;
  if constexpr (Form::kLayout == Layout::row_major && Form::kAligned) {
    ptx::store_global(reinterpret_cast<decltype(pair)*>(out.at(row, column)), pair, live);
  } else {
    ptx::store_global(out.at(row, column), pair.values[0], live);
    ptx::store_global(out.at(row, column + 1), pair.values[1], live && column + 1 < place.live_columns);
  }
}

/// Of two lanes side by side, the even one gets the `first` word of both, and the odd one the `second`.
JITGEMM_DEVICE Words<2> trade_words(std::uint32_t first, std::uint32_t second) {
  const bool is_odd = lane_index() % 2 == 1;
  const std::uint32_t neighbours = ptx::shuffle(is_odd ? first : second, lane_index() ^ 1);
  return {{is_odd ? neighbours : first, is_odd ? second : neighbours}};
}

/// Where that leaves a lane's four values, among the 16 of two cells.
JITGEMM_DEVICE std::uint32_t traded_offset() {
  return lane_index() % 2 * kCellSize + lane_index() % 4 / 2 * 4;
}

/// For an aligned row-major output of 16 bits. It stores two cells of a row at a time, and leaves an odd last
/// one.
template <class Form, class Values>
JITGEMM_DEVICE void store_row_sectors(Values& values, int first_cell, const View& view,
                                      const Place& warp_place) {
  const Place place = warp_place.from(Values::lane_row(), traded_offset());
  const MatrixPointer<Form> out(view, place.batch, place.row, place.column);
#pragma unroll
  for (int cell = first_cell; cell + 1 < Values::kCellColumns; cell += 2) {
#pragma unroll
    for (int cell_row = 0; cell_row < Values::kCellRows; ++cell_row) {
      const auto word = [&](int next) {
        return std::bit_cast<std::uint32_t>(pair_at<typename Form::Element>(values, cell_row, cell + next));
      };
      const int row = Values::row_of(cell_row), column = cell * kCellSize;
      ptx::store_global(reinterpret_cast<Words<2>*>(out.at(row, column)), trade_words(word(0), word(1)),
                        row < place.live_rows && column < place.live_columns);
    }
  }
}

/// For an aligned column-major output of 16 bits, in which a block's 16 rows make one sector.
template <class Form, class Values>
JITGEMM_DEVICE void store_column_sectors(Values& values, const View& view, const Place& warp_place) {
  const Place place = warp_place.from(traded_offset(), lane_index() / 4);
  const MatrixPointer<Form> out(view, place.batch, place.row, place.column);
#pragma unroll
  for (int cell = 0; cell < Values::kCellColumns; ++cell) {
#pragma unroll
    for (int block = 0; block < Values::kRowBlocks; ++block) {
      const auto turned = [&](int half) {
        return ptx::transpose_matrix(
            std::bit_cast<std::uint32_t>(pair_at<typename Form::Element>(values, 2 * block + half, cell)));
      };
      const std::uint32_t upper = turned(0), lower = turned(1);
      const int row = block * Values::kBlockStride, column = cell * kCellSize;
      ptx::store_global(reinterpret_cast<Words<2>*>(out.at(row, column)), trade_words(upper, lower),
                        row < place.live_rows && column < place.live_columns);
    }
  }
}

}  // namespace jitgemm::kernels
