// On Hopper, a worker claims the tiles of grouped tokens from a counter, as it becomes free.
//
// The last tile of a group takes less time than the others. Were tiles dealt out in turn, workers would drift
// apart, and those that share a group's weights would each fetch them from memory. Claimed tiles start in
// order. Which worker computes a tile has no effect on its bits.
#pragma once

#include "ptx/atomic.cuh"
#include "ptx/mbarrier.cuh"
#include "scheduler/group_scheduler.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// A ring through which one thread of a cluster's first block tells every role which tile comes next. In each
/// of the `kBlocks` blocks, `kReaders` warps or lone threads read it. A `turn` counts its entries from the
/// first.
template <int kReaders, int kBlocks>
class TileQueue {
 public:
  JITGEMM_DEVICE explicit TileQueue(ptx::SharedAddress start) : start_(start) {}

  /// One thread of each block calls it, before it initialises the pipeline.
  JITGEMM_DEVICE void initialize() const {
#pragma unroll
    for (int slot = 0; slot < kTileQueueSlots; ++slot) {
      ptx::mbarrier_init(full_barrier(slot), 1);
      ptx::mbarrier_init(empty_barrier(slot), kReaders * kBlocks);
    }
  }

  JITGEMM_DEVICE void write(std::uint32_t turn, std::uint32_t tile) const {
    ptx::mbarrier_wait(empty_barrier(turn), phase_of(turn) ^ 1);
    ptx::store_shared(entry(turn), tile);
    ptx::mbarrier_arrive(full_barrier(turn));
#pragma unroll
    for (int rank = 1; rank < kBlocks; ++rank)
      ptx::send(ptx::in_block(entry(turn), rank), tile, ptx::in_block(full_barrier(turn), rank));
  }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t read(std::uint32_t turn) const {
    ptx::mbarrier_wait(full_barrier(turn), phase_of(turn));
    return ptx::load_shared<std::uint32_t>(entry(turn));
  }

  JITGEMM_DEVICE void release(std::uint32_t turn) const {
    if constexpr (kBlocks == 1) {
      ptx::mbarrier_arrive(empty_barrier(turn));
    } else {
      ptx::mbarrier_arrive(ptx::in_block(empty_barrier(turn), 0));
    }
  }

  /// The writer's block must last until its peers have stopped arriving on its barriers.
  JITGEMM_DEVICE void drain(std::uint32_t turn) const {
    if constexpr (kBlocks > 1) {
#pragma unroll 1
      for (int i = 0; i < kTileQueueSlots; ++i, ++turn)
        ptx::mbarrier_wait(empty_barrier(turn), phase_of(turn) ^ 1);
    }
  }

 private:
  JITGEMM_DEVICE static std::uint32_t phase_of(std::uint32_t turn) { return turn / kTileQueueSlots % 2; }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress full_barrier(std::uint32_t turn) const {
    return start_ + turn % kTileQueueSlots * kTileQueueSlotBytes;
  }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress empty_barrier(std::uint32_t turn) const {
    return full_barrier(turn) + kBarrierBytes;
  }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress entry(std::uint32_t turn) const {
    return empty_barrier(turn) + kBarrierBytes;
  }

  ptx::SharedAddress start_;
};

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
    if constexpr (kIsWarp) tile_ = ptx::shuffle(tile_, 0);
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

}  // namespace jitgemm::kernels
