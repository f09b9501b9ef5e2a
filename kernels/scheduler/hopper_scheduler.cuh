// On Hopper, a worker claims the tiles of grouped tokens from a counter, as it becomes free.
//
// The last tile of a group takes less time than the others. Were tiles dealt out in turn, workers would drift
// apart, and those that share a group's weights would each fetch them from memory. Claimed tiles start in
// order. Which worker computes a tile has no effect on its bits.
#pragma once

#include "ptx/atomic.cuh"
#include "scheduler/group_scheduler.cuh"
#include "scheduler/tile_queue.cuh"

namespace jitgemm::kernels {

/// One reader's walk through the tiles that its worker claims. The reader is a whole warp, or else one
/// thread.
template <class Config, class Queue, bool kIsWarp>
class ClaimingScheduler {
 public:
  /// `leads` is true for one thread of each block's producer.
  JITGEMM_DEVICE ClaimingScheduler(const GemmParams& params, Queue queue, bool leads = false)
      : params_(params),
        tiles_(params, ptx::block_index()),
        queue_(queue),
        tile_(ptx::block_index() / kClusterSizeOf<Config>),
        claims_(leads && ptx::block_index() % kClusterSizeOf<Config> == 0) {}

  /// A producer calls it before each stage. A claim goes out just early enough to be answered by the tile's
  /// end: the later it is made, the closer together tiles start.
  JITGEMM_DEVICE void count_down(std::uint32_t blocks_left) {
    constexpr std::uint32_t kBlocksAhead = 2;
    if (claims_ && blocks_left == kBlocksAhead) claim();
  }

  /// It waits until the producer has started the last loads of the tile before.
  JITGEMM_DEVICE bool has_next() {
    if (tile_ == kUnknown) learn_tile();
    return tile_ < tiles_.count();
  }

  JITGEMM_DEVICE WorkItem next() {
    const WorkItem item = tiles_.item(tile_);
    tile_ = claimed_ = kUnknown;
    return item;
  }

  JITGEMM_DEVICE void drain() const {
    if (claims_) queue_.drain(turn_);
  }

 private:
  static constexpr std::uint32_t kUnknown = ~0U;

  /// There is one claim for each tile, so the counter ends at zero again.
  JITGEMM_DEVICE void claim() {
    claimed_ = ptx::take_ticket(&params_.group_table->claims, tiles_.count() - 1);
  }

  JITGEMM_DEVICE void learn_tile() {
    if (claims_) {
      if (claimed_ == kUnknown) claim();
      queue_.write(turn_, params_.schedule.workers + claimed_);
    }
    if constexpr (kIsWarp) ptx::sync_warp();
    tile_ = queue_.read(turn_);
    if constexpr (kIsWarp) {
      tile_ = ptx::shuffle(tile_, 0);
      ptx::sync_warp();  // A shuffle does not order the other lanes' reads before the release.
    }
    if (!kIsWarp || lane_index() == 0) queue_.release(turn_);
    ++turn_;
  }

  const GemmParams& params_;
  GroupTiles<Config> tiles_;
  Queue queue_;
  std::uint32_t turn_ = 0;
  std::uint32_t tile_, claimed_ = kUnknown;
  bool claims_;
};

/// Tiles that all take the same time need no claims.
template <class Config>
struct DealingScheduler : TileScheduler<Config> {
  template <class Queue>
  JITGEMM_DEVICE DealingScheduler(const GemmParams& params, Queue /*queue*/, bool /*leads*/ = false)
      : TileScheduler<Config>(params, ptx::block_index()) {}

  JITGEMM_DEVICE void count_down(std::uint32_t /*blocks_left*/) {}
  JITGEMM_DEVICE void drain() const {}
};

template <class Config, class Queue, bool kIsWarp = true>
using HopperScheduler =
    std::conditional_t<groups_tokens(Config::kGrouping), ClaimingScheduler<Config, Queue, kIsWarp>,
                       DealingScheduler<Config>>;

/// What a scheduler reads from memory is the same in every lane, but the compiler must be told so, or it
/// takes wgmma's descriptors out of the uniform registers. The whole warp calls it.
template <class Config, class Number>
JITGEMM_DEVICE Number uniform(Number value) {
  return Config::kGrouping != Grouping::none ? static_cast<Number>(ptx::shuffle(value, 0)) : value;
}

}  // namespace jitgemm::kernels
