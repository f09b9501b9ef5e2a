// A store for rows that start at any address, which still writes whole sectors.
//
// L2 takes far longer over parts of sectors. So each row is staged as far to the right as its start lies past
// a sector's, and then goes out in aligned chunks. What that pushes off a strip's end begins the next strip.
// Only the two ends of a row are stored by the element.
#pragma once

#include "epilogue/store.cuh"

namespace jitgemm::kernels {

/// `Store` is an OutputStore of `Form` with two buffers, which serve as one.
template <class Store, class Form>
class ShiftingStore : Store {
 public:
  using Store::drain;

  JITGEMM_DEVICE ShiftingStore(const GemmParams& params, ptx::SharedAddress buffers)
      : Store(params, buffers), view_(params.out) {}

  template <class Values>
  JITGEMM_DEVICE void store(Values& values, const Place& warp_place) const {
    constexpr int kStrips = Store::template kRowStrips<Values>;
#pragma unroll
    for (int block = 0; block < Values::kRowBlocks; ++block) {
      const Place place = warp_place.from(block * Values::kBlockStride, 0);
      const Rows rows{{view_, place.batch, place.row, place.column},
                      place.live_rows,
                      std::min(place.live_columns, kStrips * Store::kStripColumns) * kBytes};
#pragma unroll
      for (int strip = 0; strip <= kStrips; ++strip) {
        const int first = strip * kLineBytes;
        if (!place.is_live() || first - kSectorBytes >= rows.live_bytes) break;
        ptx::sync_warp();
        stage(values, block, strip, rows);
        ptx::sync_warp();
        write_chunks(rows, first);
        if (strip == 0 || first + kLineBytes > rows.live_bytes) write_ends(rows, first);
      }
    }
    Store::store_remainder(values, warp_place);
  }

 private:
  using Out = typename Store::Out;
  static constexpr int kBytes = sizeof(Out), kSectorBytes = 32;
  /// A line has room for a sector on either side. An odd number of chunks spreads the rows over the banks.
  static constexpr int kPitch = kLineBytes + 2 * kSectorBytes + kChunkBytes;
  static_assert(kFragmentRows * kPitch <= 2 * kStagingBytes);

  /// A block of 16 rows of the output. Places in a row count bytes from the block's first column.
  struct Rows {
    MatrixPointer<Form> pointer;
    int live_rows, live_bytes;

    template <class T>
    [[nodiscard]] JITGEMM_DEVICE T* at(int row, int byte) const {
      return reinterpret_cast<T*>(reinterpret_cast<char*>(pointer.at(row, 0)) + byte);
    }
    [[nodiscard]] JITGEMM_DEVICE int shift(int row) const {
      return static_cast<int>(reinterpret_cast<std::uintptr_t>(pointer.at(row, 0)) % kSectorBytes);
    }
  };

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress line(int row) const {
    return Store::buffers() + row * kPitch + kSectorBytes;
  }

  template <class Values>
  JITGEMM_DEVICE void stage(Values& values, int block, int strip, const Rows& rows) const {
    constexpr int kCellBytes = kCellSize * kBytes, kCells = Store::kStripCells;
    constexpr int kEnd = Store::template kRowStrips<Values> * kCells;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = half * kCellSize + Values::lane_row();
      const ptx::SharedAddress start = line(row) + rows.shift(row) + Values::lane_column() * kBytes;
#pragma unroll
      for (int cell = -kSectorBytes / kCellBytes; cell < kCells; ++cell) {
        if (strip * kCells + cell < 0 || strip * kCells + cell >= kEnd) continue;
        const auto pair = pair_at<Out>(values, 2 * block + half, strip * kCells + cell);
        ptx::store_shared(start + cell * kCellBytes, pair.values[0]);
        ptx::store_shared(start + cell * kCellBytes + kBytes, pair.values[1]);
      }
    }
  }

  JITGEMM_DEVICE void write_chunks(const Rows& rows, int first) const {
    const int offset = static_cast<int>(lane_index() % kLineChunks * kChunkBytes);
#pragma unroll
    for (int top = 0; top < kFragmentRows; top += kWarpThreads / kLineChunks) {
      const int row = top + static_cast<int>(lane_index() / kLineChunks);
      const int byte = first + offset - rows.shift(row);
      ptx::store_global(rows.template at<Words<4>>(row, byte), ptx::load_shared<Words<4>>(line(row) + offset),
                        row < rows.live_rows && byte >= 0 && byte + kChunkBytes <= rows.live_bytes);
    }
  }

  /// Two lanes take a row: one the chunk in which it starts, and one that in which it ends.
  JITGEMM_DEVICE void write_ends(const Rows& rows, int first) const {
    const int row = static_cast<int>(lane_index() / 2);
    const int end = (lane_index() % 2 == 0 ? 0 : rows.live_bytes) + rows.shift(row);
    const int offset = end / kChunkBytes * kChunkBytes - first;
    const bool is_cut = row < rows.live_rows && end % kChunkBytes != 0 && offset >= 0 && offset < kLineBytes;
    const auto chunk = ptx::load_shared<Packet<Out, kChunkBytes / kBytes>>(line(row) + (is_cut ? offset : 0));
#pragma unroll
    for (int i = 0; i < kChunkBytes / kBytes; ++i) {
      const int byte = first + offset - rows.shift(row) + i * kBytes;
      ptx::store_global(rows.template at<Out>(row, byte), chunk.values[i],
                        is_cut && byte >= 0 && byte < rows.live_bytes);
    }
  }

  const View& view_;
};

}  // namespace jitgemm::kernels
