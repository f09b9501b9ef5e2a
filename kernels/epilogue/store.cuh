// The epilogue's last step: rounds a warp's fragment and writes it to the output.
#pragma once

#include "epilogue/register_store.cuh"
#include "ptx/global.cuh"
#include "ptx/shared.cuh"
#include "ptx/tma.cuh"
#include "ptx/warp.cuh"
#include "scheduler/work.cuh"
#include "tile/accumulate.cuh"
#include "tile/fragment.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// A lane holds only two neighbours in a row, so storing from registers writes memory in scraps. Given
/// staging buffers, a warp instead gathers strips of 16 rows by 128 bytes in shared memory and writes whole
/// lines: with the copy engine if `kUseTma`, and otherwise with its own threads. Warps never wait for each
/// other. With `kRowsEndEarly`, rows that are not live may still lie within the output.
template <class Form, int kBuffers, bool kUseTma, bool kRowsEndEarly, Delivery kDelivery>
class OutputStore {
 public:
  using Out = typename Form::Element;

  JITGEMM_DEVICE OutputStore(const GemmParams& params, ptx::SharedAddress buffers)
      : params_(params), buffers_(buffers) {}

  template <class Values>
  JITGEMM_DEVICE void store(Values& values, const Place& place) {
    static_assert(kBuffers == 0 || Values::kRowRun == 1, "a strip is 16 consecutive rows");
    store_all_but<0>(values, place);
  }

  /// Shared memory must outlive the stores that read it.
  JITGEMM_DEVICE void drain() const {
    if constexpr (kUseTma) ptx::tma_store_wait<0>();
  }

 protected:
  using Pair = Packet<Out, 2>;
  static constexpr bool kScatters = kDelivery == Delivery::scatter;
  static constexpr int kStripColumns = kLineBytes / sizeof(Out);
  static constexpr int kStripCells = kStripColumns / kCellSize;
  /// Threads write a strip in passes of whole rows, and neighbouring lanes write neighbouring units: whole
  /// chunks if the output is aligned, and else elements.
  static constexpr int kUnitColumns = Form::kAligned ? kChunkBytes / sizeof(Out) : 1;
  static constexpr int kLanesPerRow = std::min(kStripColumns / kUnitColumns, kWarpThreads);
  static constexpr int kRowsPerPass = kWarpThreads / kLanesPerRow;
  static constexpr int kPasses = kFragmentRows / kRowsPerPass;

  /// A lane's part of a strip, rounded: the upper and the lower cell of each column.
  struct Strip {
    Pair cells[kStripCells][2];
  };

  template <class Values>
  static constexpr int kRowStrips = kBuffers == 0 ? 0 : Values::kColumns / kStripColumns;

  /// Strips count along each block of rows in turn.
  template <class Values>
  JITGEMM_DEVICE static Place place_of(const Place& place, std::uint32_t strip) {
    return place.from(strip / kRowStrips<Values> * Values::kBlockStride,
                      strip % kRowStrips<Values> * kStripColumns);
  }

  template <class Values>
  JITGEMM_DEVICE static Strip round_strip(Values& values, int number) {
    const int top = number / kRowStrips<Values> * 2, left = number % kRowStrips<Values> * kStripCells;
    Strip strip;
#pragma unroll
    for (int i = 0; i < 2 * kStripCells; ++i)
      strip.cells[i / 2][i % 2] = pair_at<Out>(values, top + i % 2, left + i / 2);
    return strip;
  }

  /// Leaves out the last `kSpared` strips.
  template <int kSpared, class Values>
  JITGEMM_DEVICE void store_all_but(Values& values, const Place& place) {
    if constexpr (kRowStrips<Values> != 0) {
#pragma unroll
      for (int strip = 0; strip < Values::kRowBlocks * kRowStrips<Values> - kSpared; ++strip) {
        const Place strip_place = place_of<Values>(place, strip);
        if (kUseTma || strip_place.is_live()) write(round_strip(values, strip), strip_place);
      }
    }
    store_remainder(values, place);
  }

  template <class Values>
  JITGEMM_DEVICE void store_remainder(Values& values, const Place& place) const {
    constexpr int kStagedCells = kRowStrips<Values> * kStripCells;
    constexpr bool kMayTrade = Form::kAligned && sizeof(Out) == 2 && kDelivery == Delivery::store;
    if constexpr (kMayTrade && Form::kLayout == Layout::column_major && Values::kRowRun == 1 &&
                  ptx::kCapability >= 75) {
      store_column_sectors<Form>(values, params_.out, place);
    } else {
      constexpr bool kTrades = kMayTrade && Form::kLayout == Layout::row_major;
      constexpr int kTradedEnd = kTrades ? Values::kCellColumns / 2 * 2 : kStagedCells;
      if constexpr (kStagedCells < kTradedEnd)
        store_row_sectors<Form>(values, kStagedCells, params_.out, place);
      if constexpr (kTradedEnd < Values::kCellColumns) store_pairs(values, kTradedEnd, place);
    }
  }

  JITGEMM_DEVICE void write(const Strip& strip, const Place& place) {
    const ptx::SharedAddress buffer = acquire_buffer();
    stage(strip, buffer);
    if constexpr (kUseTma) {
      write_with_tma(buffer, place);
    } else {
      write_with_threads(buffer, place);
    }
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress buffers() const { return buffers_; }

  /// Buffers are used in strict rotation, so the next is free once all but the latest stores have read
  /// theirs.
  JITGEMM_DEVICE ptx::SharedAddress acquire_buffer() {
    if constexpr (kUseTma)
      ptx::tma_store_wait<kBuffers - 1>();  // Lanes that have stored nothing pass at once.
    ptx::sync_warp();
    next_buffer_ = next_buffer_ + 1 == kBuffers ? 0 : next_buffer_ + 1;
    return buffers_ + next_buffer_ * kStagingBytes;
  }

  JITGEMM_DEVICE static void stage(const Strip& strip, ptx::SharedAddress buffer) {
    const auto& cells = strip.cells;
    if constexpr (sizeof(Out) == 2 && ptx::kCapability >= 90) {
      // A row of a cell is one chunk. Four cells go at once: both halves of the block, in two columns.
#pragma unroll
      for (int cell = 0; cell < kStripCells; cell += 2) {
        const Packet<Pair, 4> four{{cells[cell][0], cells[cell][1], cells[cell + 1][0], cells[cell + 1][1]}};
        const std::uint32_t offset =
            swizzled_offset(lane_index() % kFragmentRows, cell + lane_index() / kFragmentRows);
        ptx::store_matrices(buffer + offset, std::bit_cast<Words<4>>(four));
      }
    } else {
      using Shape = Fragment<Out, 1, kStripColumns, kFragmentRows>;
#pragma unroll
      for (int cell = 0; cell < kStripCells; ++cell) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          ptx::store_shared(buffer + offset_in_strip(half * kCellSize + Shape::lane_row(),
                                                     cell * kCellSize + Shape::lane_column()),
                            cells[cell][half]);
        }
      }
    }
  }

  JITGEMM_DEVICE static std::uint32_t offset_in_strip(std::uint32_t row, std::uint32_t column) {
    return swizzled_byte(row, column * sizeof(Out));
  }

  JITGEMM_DEVICE void write_with_tma(ptx::SharedAddress buffer, const Place& place) const {
    ptx::fence_for_async_proxy();
    ptx::sync_warp();
    if (kRowsEndEarly && place.live_rows < kFragmentRows) {
      // The copy engine clips a box only at the output's edge.
      if (place.is_live()) write_with_threads(buffer, place);
    } else if (ptx::elect_one() && place.is_live()) {
      ptx::tma_store(params_.out_map, {place.column, place.row, place.batch.offset(params_.out_steps.along)},
                     buffer, params_.hints.out_streams ? ptx::Eviction::first : ptx::Eviction::normal);
    }
    ptx::tma_store_commit();  // Even an empty group keeps the count of buffers in use right.
  }

  /// Stores or adds neighbours in a row, which are all live or all dead.
  template <class Unit>
  JITGEMM_DEVICE void deliver(const MatrixPointer<Form>& out, const Place& place, int row, int column,
                              Unit unit) const {
    const bool live = row < place.live_rows && column < place.live_columns;
    if constexpr (kScatters) row = ptx::load_global(params_.row_tokens + place.row + row, live);
    if constexpr (kDelivery == Delivery::store) {
      ptx::store_global(reinterpret_cast<Unit*>(out.at(row, column)), unit, live);
    } else {
      accumulate(reinterpret_cast<Unit*>(out.at(row, column)), unit, live);
    }
  }

  JITGEMM_DEVICE void write_with_threads(ptx::SharedAddress buffer, const Place& strip_place,
                                         int first_pass = 0, int end_pass = kPasses) const {
    using Unit = Packet<Out, kUnitColumns>;
    const std::uint32_t first_row = lane_index() / kLanesPerRow;
    const std::uint32_t first_column = lane_index() % kLanesPerRow * kUnitColumns;
    const Place place = strip_place.from(first_row, first_column);
    const MatrixPointer<Form> out(params_.out, place.batch, kScatters ? 0 : place.row, place.column);
    if (first_pass == 0) ptx::sync_warp();
#pragma unroll 8
    for (int row = first_pass * kRowsPerPass; row < end_pass * kRowsPerPass; row += kRowsPerPass) {
#pragma unroll
      for (int column = 0; column < kStripColumns; column += kLanesPerRow * kUnitColumns) {
        const auto unit =
            ptx::load_shared<Unit>(buffer + offset_in_strip(first_row + row, first_column + column));
        deliver(out, place, row, column, unit);
      }
    }
  }

  /// For the cells that nothing else can store.
  template <class Values>
  JITGEMM_DEVICE void store_pairs(Values& values, int first_cell, const Place& warp_place) const {
    const Place place = warp_place.from(Values::lane_row(), Values::lane_column());
    const MatrixPointer<Form> out(params_.out, place.batch, kScatters ? 0 : place.row, place.column);
#pragma unroll
    for (int cell_column = first_cell; cell_column < Values::kCellColumns; ++cell_column) {
#pragma unroll
      for (int cell_row = 0; cell_row < Values::kCellRows; ++cell_row) {
        const int row = Values::row_of(cell_row), column = cell_column * kCellSize;
        const Pair pair = pair_at<Out>(values, cell_row, cell_column);
        if constexpr (kDelivery == Delivery::store) {
          store_pair(out, place, row, column, pair);
        } else if constexpr (Form::kAligned) {
          deliver(out, place, row, column, pair);
        } else {
          deliver(out, place, row, column, Packet<Out, 1>{{pair.values[0]}});
          deliver(out, place, row, column + 1, Packet<Out, 1>{{pair.values[1]}});
        }
      }
    }
  }

 private:
  const GemmParams& params_;
  ptx::SharedAddress buffers_;
  std::uint32_t next_buffer_ = 0;
};

}  // namespace jitgemm::kernels
