// Under Grouping::ids, a tile may hold tokens that are not of its group. Their results are zeros.
#pragma once

#include "scheduler/work.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// Stands in where every live element is a member.
struct AllMembers {
  JITGEMM_DEVICE AllMembers(const GemmParams& /*params*/, const WorkItem& /*item*/, const Place& /*place*/) {}
  JITGEMM_DEVICE void settle() {}
  JITGEMM_DEVICE static bool has(int /*row*/, int /*column*/, int /*side*/) { return true; }
  template <class Values>
  JITGEMM_DEVICE void clear_strangers(Values& /*values*/) const {}
};

/// Which of a lane's elements of a fragment shaped like `Shape` belong to the group.
template <class Shape, bool kTokensAreColumns>
class GroupMembers {
 public:
  /// Comes before the main loop, which hides the loads. The lanes share the warp's ids out, to spare
  /// registers.
  JITGEMM_DEVICE GroupMembers(const GemmParams& params, const WorkItem& item, const Place& warp_place)
      : group_(item.used_tokens > 0 ? static_cast<std::int32_t>(item.place.batch.number) : kNoGroup) {
    const std::uint32_t first = kTokensAreColumns ? warp_place.column : warp_place.row;
    const int live = kTokensAreColumns ? warp_place.live_columns : warp_place.live_rows;
#pragma unroll
    for (int i = 0; i < kIds; ++i) {
      const int ordinal = i * kWarpThreads + lane_index();
      const int token = kTokensAreColumns
                            ? ordinal
                            : ordinal / kFragmentRows * Shape::kBlockStride + ordinal % kFragmentRows;
      ids_[i] =
          ptx::load_global(params.group_ids.data + (first + token) * params.group_ids.stride, token < live);
    }
  }

  /// The whole warp calls it, before anything below.
  JITGEMM_DEVICE void settle() {
#pragma unroll
    for (int own = 0; own < kOwnTokens; ++own) {
      const int row = Shape::row_of(own);
      const int ordinal = kTokensAreColumns
                              ? own / 2 * kCellSize + own % 2
                              : row / Shape::kBlockStride * kFragmentRows + row % Shape::kBlockStride;
      const std::uint32_t holder =
          ordinal % kWarpThreads + (kTokensAreColumns ? Shape::lane_column() : Shape::lane_row());
      const auto id = static_cast<std::int32_t>(ptx::shuffle(ids_[ordinal / kWarpThreads], holder));
      if (id != group_ || group_ == kNoGroup) strangers_ |= std::uint64_t{1} << own;
    }
  }

  [[nodiscard]] JITGEMM_DEVICE bool has(int row, int column, int side) const {
    return (strangers_ >> (kTokensAreColumns ? 2 * column + side : row) & 1) == 0;
  }

  template <class Values>
  JITGEMM_DEVICE void clear_strangers(Values& values) const {
    if (strangers_ == 0) return;
#pragma unroll
    for (int row = 0; row < Values::kCellRows; ++row) {
#pragma unroll
      for (int i = 0; i < 2 * Values::kCellColumns; ++i) {
        if (!has(row, i / 2, i % 2)) values.at(row, i / 2, i % 2) = 0;
      }
    }
  }

 private:
  static constexpr std::int32_t kNoGroup = -1;
  static constexpr int kWarpTokens = kTokensAreColumns ? Shape::kColumns : Shape::kRowBlocks * kFragmentRows;
  static constexpr int kOwnTokens = kTokensAreColumns ? 2 * Shape::kCellColumns : Shape::kCellRows;
  static constexpr int kIds = (kWarpTokens + kWarpThreads - 1) / kWarpThreads;

  std::int32_t group_;
  std::int32_t ids_[kIds];
  std::uint64_t strangers_ = 0;
};

}  // namespace jitgemm::kernels
