// How a block fills the table that params/groups.cuh describes.
#pragma once

#include "params/groups.cuh"
#include "ptx/global.cuh"
#include "std/algorithm.cuh"
#include "tile/numbers.cuh"
#include "tile/running_total.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE void write_band(const GroupTableParams& params, std::uint32_t slot, const Band& band) {
  auto* halves = reinterpret_cast<Words<4>*>(params.table->bands() + slot);
  ptx::store_global(halves, Words<4>{{band.group, band.begin, band.used_end, band.end}});
  ptx::store_global(halves + 1, Words<4>{{band.first_slot, band.height}});
}

/// Every thread brings a range of tokens, which may be empty. Its slots follow those that `slots` has
/// counted, in bands of about equal height.
template <int kThreads>
JITGEMM_DEVICE void append_bands(const GroupTableParams& params, Band range, RunningTotal<kThreads>& slots) {
  const std::uint32_t count = divide_up(range.end - range.begin, params.slot_tokens);
  const std::uint32_t first_slot = slots.before(count);
  if (count == 0) return;
  const std::uint32_t height = divide_up(count, divide_up(count, params.band_height));
#pragma unroll 1
  for (std::uint32_t done = 0; done < count; done += height) {
    range.first_slot = first_slot + done;
    range.height = std::min(height, count - done);
#pragma unroll 1
    for (std::uint32_t i = 0; i < range.height; ++i) write_band(params, range.first_slot + i, range);
    range.begin += height * params.slot_tokens;
  }
}

JITGEMM_DEVICE void finish_table(const GroupTableParams& params, std::uint32_t slots) {
  ptx::store_global(&params.table->slots, slots, ptx::thread_index() == 0);
  ptx::store_global(&params.table->claims, 0U, ptx::thread_index() == 0);
}

}  // namespace jitgemm::kernels
