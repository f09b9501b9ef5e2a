// One block turns the caller's ids, offsets or counts into the table that params/groups.cuh describes.
//
// Nobody has checked those numbers, since only the device knows them. Whatever they are, the table's ranges
// lie within the operands and do not overlap.
#pragma once

#include "params/groups.cuh"
#include "ptx/global.cuh"
#include "ptx/shared.cuh"
#include "std/algorithm.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// A running sum or maximum over the block's threads, which carries on from one call to the next.
template <bool kIsMaximum>
class RunningTotal {
 public:
  JITGEMM_DEVICE explicit RunningTotal(std::uint32_t start) : total_(start) {}

  /// Takes in each thread's value, and returns the total of all that came before this thread's.
  JITGEMM_DEVICE std::uint32_t before(std::uint32_t value) {
    constexpr int kWarps = kGroupTableThreads / kWarpThreads;
    static_assert(kWarps * sizeof(value) <= kGroupTableSharedBytes);
    const std::uint32_t lane = lane_index(), warp = warp_index();
#pragma unroll
    for (std::uint32_t distance = 1; distance < kWarpThreads; distance *= 2) {
      const std::uint32_t earlier = ptx::shuffle(value, (lane - distance) % kWarpThreads);
      if (lane >= distance) value = join(value, earlier);
    }
    ptx::sync_block();
    if (lane == kWarpThreads - 1) ptx::store_shared(ptx::shared_base() + warp * sizeof(value), value);
    ptx::sync_block();

    const std::uint32_t in_warp = ptx::shuffle(value, (lane - 1) % kWarpThreads);
    std::uint32_t result = 0;
#pragma unroll
    for (std::uint32_t other = 0; other < kWarps; ++other) {
      if (other == warp) result = lane == 0 ? total_ : join(total_, in_warp);
      total_ = join(total_, ptx::load_shared<std::uint32_t>(ptx::shared_base() + other * sizeof(value)));
    }
    return result;
  }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t total() const { return total_; }

 private:
  JITGEMM_DEVICE static std::uint32_t join(std::uint32_t a, std::uint32_t b) {
    return kIsMaximum ? std::max(a, b) : a + b;
  }

  std::uint32_t total_;
};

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

  JITGEMM_DEVICE static std::uint32_t divide_up(std::uint32_t a, std::uint32_t b) { return (a + b - 1) / b; }

  JITGEMM_DEVICE void write() {
    RunningTotal<false> slots(0);
#pragma unroll 1
    for (std::uint32_t first = 0; first < entries_; first += kGroupTableThreads) {
      const std::uint32_t entry = first + ptx::thread_index();
      const Band range = kGrouping == Grouping::ids      ? range_from_ids(entry)
                         : kGrouping == Grouping::counts ? range_from_counts(entry)
                                                         : range_from_offsets(entry);
      if constexpr (kGrouping == Grouping::depth) {
        if (entry < entries_) write_band(entry, range);
      } else {
        const std::uint32_t count = divide_up(range.end - range.begin, params_.slot_tokens);
        write_bands(range, slots.before(count), count);
      }
    }
    ptx::store_global(&params_.table->slots, slots.total(), ptx::thread_index() == 0);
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

  /// Cuts a range's slots into bands of about equal height.
  JITGEMM_DEVICE void write_bands(Band range, std::uint32_t first_slot, std::uint32_t count) const {
    if (count == 0) return;
    const std::uint32_t height = divide_up(count, divide_up(count, params_.band_height));
#pragma unroll 1
    for (std::uint32_t done = 0; done < count; done += height) {
      range.first_slot = first_slot + done;
      range.height = std::min(height, count - done);
#pragma unroll 1
      for (std::uint32_t i = 0; i < range.height; ++i) write_band(range.first_slot + i, range);
      range.begin += height * params_.slot_tokens;
    }
  }

  JITGEMM_DEVICE void write_band(std::uint32_t slot, const Band& band) const {
    auto* halves = reinterpret_cast<Words<4>*>(params_.table->bands() + slot);
    ptx::store_global(halves, Words<4>{{band.group, band.begin, band.used_end, band.end}});
    ptx::store_global(halves + 1, Words<4>{{band.first_slot, band.height}});
  }

  const GroupTableParams& params_;
  std::uint32_t entries_;
  RunningTotal<true> highest_;
};

}  // namespace jitgemm::kernels
