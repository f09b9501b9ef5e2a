// Hopper's usual producer: one thread, which has the copy engine fill the ring and runs ahead across tiles.
#pragma once

#include "mainloop/head_start.cuh"
#include "mainloop/tma_loader.cuh"
#include "scheduler/hopper_scheduler.cuh"

namespace jitgemm::kernels {

template <class Config, class LeftTile, class RightTile, class Ring, class Queue>
JITGEMM_DEVICE void produce_with_tma(const GemmParams& params, const Ring& ring, Queue queue) {
  constexpr bool kGrouped = Config::kGrouping != Grouping::none;
  TmaLoader<Config, LeftTile, Side::left> left(params);
  TmaLoader<Config, RightTile, Side::right> right(params);
  const auto load_left = [&](std::uint32_t block, std::uint32_t stage) {
    left.load(block, ring.data(stage), ring.full_barrier(stage));
  };
  const auto load_right = [&](std::uint32_t block, std::uint32_t stage) {
    right.load(block, ring.data(stage) + LeftTile::kBytes, ring.full_barrier(stage));
  };

  prefetch_first_stages<Config>(params, left, right);
  LateWait wait_for_previous_kernel;
  if constexpr (kGrouped) wait_for_previous_kernel();  // It says where the groups are.
  HopperScheduler<Config, Queue, /*kIsWarp=*/false> scheduler(params, queue, /*leads=*/true);
  // Otherwise the host launches no block without work.
  if (kGrouped && !scheduler.has_next()) return;
  WorkItem item;
  const auto seek_next_item = [&] {
    item = scheduler.next();
    left.seek(item.place);
    right.seek(item.place);
  };
  seek_next_item();

  // Weights that the caller has promised to be constant need not wait for the previous kernel.
  typename Ring::Cursor cursor;
  if constexpr (Config::kConstantWeights) {
    const std::uint32_t early_blocks = std::min<std::uint32_t>(Config::kStages, item.blocks);
#pragma unroll 1
    for (std::uint32_t i = 0; i < early_blocks; ++i, cursor.advance()) {
      ring.acquire(cursor, left.stage_bytes() + right.stage_bytes());
      Config::kSwapped ? load_left(item.first_block + i, i) : load_right(item.first_block + i, i);
    }
    wait_for_previous_kernel();
#pragma unroll 1
    for (std::uint32_t i = 0; i < early_blocks; ++i, ++item.first_block, --item.blocks)
      Config::kSwapped ? load_right(item.first_block, i) : load_left(item.first_block, i);
  }

  while (true) {
#pragma unroll 1
    for (std::uint32_t block = item.first_block; block < item.first_block + item.blocks; ++block) {
      scheduler.count_down(item.first_block + item.blocks - block);
      ring.acquire(cursor, left.stage_bytes() + right.stage_bytes());
      wait_for_previous_kernel();
      load_left(block, cursor.stage);
      load_right(block, cursor.stage);
      cursor.advance();
    }
    if (!scheduler.has_next()) break;
    seek_next_item();
  }
  ring.drain(cursor);
  scheduler.drain();
}

}  // namespace jitgemm::kernels
