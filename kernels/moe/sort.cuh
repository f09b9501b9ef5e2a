// A stable counting sort of the slots by expert, in which no block waits for another.
//
// Every job counts all the slots for itself, which costs less than a second launch or a barrier across the
// grid would. From the counts it knows where each expert's rows begin, and how many of them go to earlier
// jobs. Jobs own equal ranges of slots, so it does not matter how evenly the experts are chosen.
#pragma once

#include "params/moe.cuh"
#include "scheduler/band_writer.cuh"
#include "scheduler/expert_choice.cuh"

namespace jitgemm::kernels {

template <std::uint32_t kExperts, bool kHasMap>
class SlotSorter {
 public:
  /// The whole block calls it.
  JITGEMM_DEVICE static void run(const SortParams& params, std::uint32_t job) {
    const SlotSorter sorter(params);
    if (job < kGroupTables) {
      sorter.write_table(params.tables[job]);
    } else {
      const std::uint32_t begin = (job - kGroupTables) * params.slots_per_job;
      sorter.place_slots(begin, std::min(begin + params.slots_per_job, params.slots.count));
    }
    ptx::sync_block();  // The next job clears the counts.
  }

 private:
  static constexpr std::uint32_t kThreads = kPrepareThreads;
  static constexpr std::uint32_t kDead = kExperts, kBins = kExperts + 1;

  struct Slot {
    std::uint32_t token, expert;
    float weight;
  };

  JITGEMM_DEVICE explicit SlotSorter(const SortParams& params) : params_(params) {}

  /// How many slots of an expert come before this job's. Later, the row that the next one gets.
  JITGEMM_DEVICE static ptx::SharedAddress earlier(std::uint32_t expert) {
    return ptx::shared_base() + SortShared::kCounts + expert * sizeof(std::uint32_t);
  }
  /// How many others it has.
  JITGEMM_DEVICE static ptx::SharedAddress later(std::uint32_t expert) { return earlier(kBins + expert); }

  JITGEMM_DEVICE static std::uint32_t read(ptx::SharedAddress address, bool exists = true) {
    return exists ? ptx::load_shared<std::uint32_t>(address) : 0;
  }

  [[nodiscard]] JITGEMM_DEVICE Slot read_slot(std::uint32_t number, std::uint32_t end) const {
    const auto [token, choice] = params_.slots.top_k.divide(number);
    const std::uint32_t expert = expert_of<kHasMap>(params_.slots.choice, token, choice, number < end);
    const View& weights = params_.weights;
    const float* weight =
        static_cast<const float*>(weights.data) + token * weights.row_stride + choice * weights.column_stride;
    return {token, expert, ptx::load_global(weight, expert != kDead)};
  }

  /// Counts `kAtOnce` slots for each thread, from `first` on. Those beyond the last count as dead ones, which
  /// moves no row and saves a branch.
  template <int kAtOnce, bool kIsPacked>
  JITGEMM_DEVICE void count_round(std::uint32_t first, std::uint32_t begin) const {
    const Slots& slots = params_.slots;
    first += ptx::thread_index();
    ExpertChoice choice = slots.choice;
    if constexpr (kIsPacked) {
      choice.ids += first;
      choice.slot_stride = 1;
    }
    std::uint32_t experts[kAtOnce];
#pragma unroll
    for (std::uint32_t i = 0; i < kAtOnce; ++i) {
      const std::uint32_t number = first + i * kThreads;
      const auto [token, slot] = kIsPacked ? Divisor::Result{0, i * kThreads} : slots.top_k.divide(number);
      experts[i] = expert_of<kHasMap>(choice, token, slot, number < slots.count);
    }
#pragma unroll
    for (std::uint32_t i = 0; i < kAtOnce; ++i)
      ptx::increment_shared(earlier(experts[i] + (first + i * kThreads < begin ? 0 : kBins)));
  }

  JITGEMM_DEVICE void count(std::uint32_t begin) const {
    constexpr int kMany = kHasMap ? 8 : 16, kFew = 4;  // A map doubles the loads in flight.
    const Slots& slots = params_.slots;
#pragma unroll 1
    for (std::uint32_t bin = ptx::thread_index(); bin < 2 * kBins; bin += kThreads)
      ptx::store_shared(earlier(bin), std::uint32_t{0});
    ptx::sync_block();
    std::uint32_t first = 0;
    if (params_.has_packed_ids) {
#pragma unroll 1
      for (; first + kFew * kThreads < slots.count; first += kMany * kThreads)
        count_round<kMany, /*kIsPacked=*/true>(first, begin);
    }
#pragma unroll 1
    for (; first < slots.count; first += kFew * kThreads)
      count_round<kFew, /*kIsPacked=*/false>(first, begin);
    ptx::sync_block();
  }

  JITGEMM_DEVICE void write_table(const GroupTableParams& table) const {
    count(0);
    RunningTotal<kThreads> rows(0), table_slots(0);
#pragma unroll 1
    for (std::uint32_t first = 0; first < kExperts; first += kThreads) {
      const std::uint32_t expert = first + ptx::thread_index();
      const std::uint32_t size = read(later(expert), expert < kExperts), begin = rows.before(size);
      append_bands(table, {.group = expert, .begin = begin, .used_end = begin + size, .end = begin + size},
                   table_slots);
    }
    finish_table(table, table_slots.total());
  }

  JITGEMM_DEVICE static void find_first_rows() {
    RunningTotal<kThreads> rows(0);
#pragma unroll 1
    for (std::uint32_t first = 0; first < kBins; first += kThreads) {
      const std::uint32_t expert = first + ptx::thread_index();
      const bool exists = expert < kBins;
      const std::uint32_t taken = read(earlier(expert), exists);
      const std::uint32_t begin = rows.before(taken + read(later(expert), exists));
      if (exists) ptx::store_shared(earlier(expert), begin + taken);
    }
    ptx::sync_block();
  }

  /// How many lower lanes have the same expert.
  JITGEMM_DEVICE static std::uint32_t rank_in_warp(std::uint32_t expert) {
    std::uint32_t rank = 0;
#pragma unroll
    for (std::uint32_t lane = 0; lane + 1 < kWarpThreads; ++lane)
      rank += ptx::shuffle(expert, lane) == expert && lane < lane_index() ? 1 : 0;
    return rank;
  }

  /// The first `threads` threads each bring a slot. Warps take turns, so that the order is that of the slots.
  JITGEMM_DEVICE static std::uint32_t take_row(std::uint32_t expert, std::uint32_t threads) {
    const std::uint32_t own_warp = warp_index(), warps = divide_up(threads, kWarpThreads);
    std::uint32_t row = own_warp < warps ? rank_in_warp(expert) : 0;
#pragma unroll 1
    for (std::uint32_t warp = 0; warp < warps; ++warp) {
      if (warp == own_warp) {
        row += read(earlier(expert));
        ptx::sync_warp();
        ptx::increment_shared(earlier(expert));
      }
      ptx::sync_block();
    }
    return row;
  }

  /// Dead slots take the last rows.
  JITGEMM_DEVICE void place_slots(std::uint32_t begin, std::uint32_t end) const {
    Slot slot = read_slot(begin + ptx::thread_index(), end);
    count(begin);
    find_first_rows();
#pragma unroll 1
    for (std::uint32_t first = begin; first < end; first += kThreads) {
      const std::uint32_t number = first + ptx::thread_index();
      const Slot next = read_slot(number + kThreads, end);
      const auto row = static_cast<std::int32_t>(take_row(slot.expert, std::min(end - first, kThreads)));
      ptx::store_global(params_.slots.rows + number, slot.expert == kDead ? kNoRow : row, number < end);
      ptx::store_global(params_.row_tokens + row, static_cast<std::int32_t>(slot.token), number < end);
      ptx::store_global(params_.row_weights + row, slot.weight, number < end);
      if (const Rows& scales = params_.token_scales; scales.data != nullptr && number < end) {
        const float* scale = static_cast<const float*>(scales.data) + slot.token * scales.pitch;
        ptx::store_global(params_.row_scales + row, ptx::load_global(scale));
      }
      slot = next;
    }
  }

  const SortParams& params_;
};

}  // namespace jitgemm::kernels
