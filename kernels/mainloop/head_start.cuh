// Brings a block's first stages into L2 while the previous kernel ends. See tile/reading.cuh.
#pragma once

#include "scheduler/group_scheduler.cuh"

namespace jitgemm::kernels {

/// It takes copies of the two TmaLoaders.
template <class Config, class Left, class Right>
JITGEMM_DEVICE void prefetch_first_stages(const GemmParams& params, Left left, Right right) {
  const std::uint32_t stages = std::max(params.hints.early_left_stages, params.hints.early_right_stages);
  std::uint32_t stage = 0;
  const auto prefetch = [&](const WorkItem& item) {
    left.seek(item.place);
    right.seek(item.place);
#pragma unroll 1
    for (std::uint32_t block = 0; block < item.blocks && stage < stages; ++block, ++stage) {
      if (stage < params.hints.early_right_stages) right.prefetch(item.first_block + block);
      if (stage < params.hints.early_left_stages) left.prefetch(item.first_block + block);
    }
  };
  if constexpr (groups_tokens(Config::kGrouping)) {
    prefetch(GroupTiles<Config>::guess_first_item(params, ptx::block_index()));
  } else if constexpr (Config::kGrouping != Grouping::depth) {
    // Finding more tiles would outlast the wait.
    constexpr int kMostItems = 2;
    TileScheduler<Config, Reading::guessing> scheduler(params, ptx::block_index());
#pragma unroll 1
    for (int items = 0; items < kMostItems && stage < stages && scheduler.has_next(); ++items)
      prefetch(scheduler.next());
  }
}

}  // namespace jitgemm::kernels
