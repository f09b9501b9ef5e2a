// One block turns the caller's ids, offsets or counts into the table that params/groups.cuh describes.
//
// Nobody has checked those numbers, since only the device knows them. Whatever they are, the table's ranges
// lie within the operands and do not overlap.
#pragma once

#include "scheduler/band_writer.cuh"

namespace jitgemm::kernels {

template <Grouping kGrouping>
class GroupTableWriter {
 public:
  JITGEMM_DEVICE static void run(const GroupTableParams& params) {
    // The GEMM may get ready meanwhile. Its own wait lasts until this kernel has ended.
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    GroupTableWriter(params).write();
  }

 private:
  JITGEMM_DEVICE explicit GroupTableWriter(const GroupTableParams& params)
      : params_(params),
        entries_(kGrouping == Grouping::ids ? divide_up(params.extent, params.alignment) : params.groups),
        highest_(params.has_start ? read_position(0) : 0) {}

  JITGEMM_DEVICE void write() {
    static_assert(kGroupTableThreads / kWarpThreads * sizeof(std::uint32_t) <= kGroupTableSharedBytes);
    RunningTotal<kGroupTableThreads> slots(0);
#pragma unroll 1
    for (std::uint32_t first = 0; first < entries_; first += kGroupTableThreads) {
      const std::uint32_t entry = first + ptx::thread_index();
      const Band range = kGrouping == Grouping::ids      ? range_from_ids(entry)
                         : kGrouping == Grouping::counts ? range_from_counts(entry)
                                                         : range_from_offsets(entry);
      if constexpr (kGrouping == Grouping::depth) {
        if (entry < entries_) write_band(params_, entry, range);
      } else {
        append_bands(params_, range, slots);
      }
    }
    finish_table(params_, slots.total());
  }

  [[nodiscard]] JITGEMM_DEVICE std::int32_t read(std::uint32_t index, bool exists = true) const {
    return ptx::load_global(params_.source.data + index * params_.source.stride, exists);
  }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t read_position(std::uint32_t index, bool exists = true) const {
    return std::min<std::uint32_t>(std::max(read(index, exists), 0), params_.extent);
  }

  [[nodiscard]] JITGEMM_DEVICE Band range_from_counts(std::uint32_t group) const {
    const std::uint32_t count = read_position(group, group < entries_);
    return {.group = group, .begin = 0, .used_end = count, .end = count};
  }

  JITGEMM_DEVICE Band range_from_offsets(std::uint32_t group) {
    const std::uint32_t stated_end = read_position(group + (params_.has_start ? 1 : 0), group < entries_);
    const std::uint32_t free = highest_.before(stated_end);
    const std::uint32_t begin =
        group == 0 ? free : std::min(divide_up(free, params_.alignment) * params_.alignment, params_.extent);
    const std::uint32_t end = std::max(stated_end, begin);
    return {.group = group, .begin = begin, .used_end = end, .end = end};
  }

  /// The group of a block of tokens, or `groups` for none.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t group_of(std::uint32_t block) const {
    return std::min<std::uint32_t>(read(block * params_.alignment, block < entries_), params_.groups);
  }

  /// Blocks in a row with the same group form one range, which the last of them reports.
  JITGEMM_DEVICE Band range_from_ids(std::uint32_t block) {
    const std::uint32_t previous = group_of(block - 1), group = group_of(block), next = group_of(block + 1);
    const std::uint32_t own_start = group != previous ? block : 0;
    const std::uint32_t start = std::max(highest_.before(own_start), own_start);
    if (block >= entries_ || (block + 1 < entries_ && next == group)) return {};

    const std::uint32_t begin = start * params_.alignment;
    const std::uint32_t end = std::min((block + 1) * params_.alignment, params_.extent);
    if (group == params_.groups) return {.group = 0, .begin = begin, .used_end = begin, .end = end};
    return {.group = group, .begin = begin, .used_end = end_of_members(group, begin, end), .end = end};
  }

  /// Searches backward, many tokens at a time, since each trip to memory holds up the GEMM.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t end_of_members(std::uint32_t group, std::uint32_t begin,
                                                            std::uint32_t end) const {
    constexpr int kAtOnce = 64;
#pragma unroll 1
    for (int first = end - kAtOnce; first + kAtOnce > static_cast<int>(begin); first -= kAtOnce) {
      std::int32_t ids[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) ids[i] = read(std::max<int>(first + i, begin));
      std::uint32_t found = 0;
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) found = ids[i] == static_cast<std::int32_t>(group) ? i + 1 : found;
      if (found > 0) return first + found;
    }
    return begin;
  }

  const GroupTableParams& params_;
  std::uint32_t entries_;
  RunningTotal<kGroupTableThreads, /*kIsMaximum=*/true> highest_;
};

}  // namespace jitgemm::kernels
