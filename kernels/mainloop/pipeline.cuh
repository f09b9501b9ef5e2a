// The barrier protocol between a producer that fills a ring of stages and the consumers that read them.
//
// Each stage has two barriers. "Full" ends a phase when each producer has arrived and the bytes that it
// announced have landed. "Empty" ends one when every warp that reads the stage has released it, in every
// block that receives the same multicast, since the next load overwrites the stage in all of them.
#pragma once

#include "params/geometry.cuh"
#include "ptx/cluster.cuh"
#include "ptx/mbarrier.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// One role's position in the ring. It carries on from tile to tile.
template <int kStages>
struct RingCursor {
  std::uint32_t stage = 0;
  std::uint32_t phase = 0;  ///< The parity of the laps completed.

  /// By a lap at most.
  JITGEMM_DEVICE void advance(int stages = 1) {
    if ((stage += stages) >= kStages) {
      stage -= kStages;
      phase ^= 1;
    }
  }

  JITGEMM_DEVICE void skip(std::uint32_t stages) {
    stage += stages;
    phase ^= stage / kStages % 2;
    stage %= kStages;
  }
};

constexpr int kWarpArrivals = kWarpThreads + 1;

/// `kReaderWarps` warps read each stage in each of `kSharingBlocks` blocks.
template <int kStages, int kStageBytes, int kArrivals, int kReaderWarps, int kSharingBlocks>
class Pipeline {
 public:
  using Cursor = RingCursor<kStages>;

  JITGEMM_DEVICE Pipeline(ptx::SharedAddress stages, ptx::SharedAddress barriers)
      : stages_(stages), barriers_(barriers) {}

  /// One thread calls it. All the sharing blocks must then meet before anyone uses the pipeline.
  JITGEMM_DEVICE void initialize() const {
#pragma unroll
    for (int stage = 0; stage < kStages; ++stage) {
      ptx::mbarrier_init(full_barrier(stage), kArrivals);
      ptx::mbarrier_init(empty_barrier(stage), kReaderWarps * kSharingBlocks);
    }
    ptx::mbarrier_init_fence();
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress data(std::uint32_t stage) const {
    return stages_ + stage * kStageBytes;
  }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress full_barrier(std::uint32_t stage) const {
    return barriers_ + stage * kBarrierBytes;
  }

  /// On the first lap every stage is free.
  JITGEMM_DEVICE void wait_until_free(Cursor cursor) const {
    ptx::mbarrier_wait(empty_barrier(cursor.stage), cursor.phase ^ 1);
  }

  /// The producer of the tiles waits for the stage, and announces its loads.
  JITGEMM_DEVICE void acquire(Cursor cursor, std::uint32_t bytes) const {
    wait_until_free(cursor);
    ptx::mbarrier_arrive_and_expect(full_barrier(cursor.stage), bytes);
  }

  /// A warp that fills the stage arrives kWarpArrivals times: each lane when its copies have landed, and one
  /// for the ordinary stores of them all. That one also announces `bytes` for the copy engine.
  JITGEMM_DEVICE void publish(Cursor cursor, std::uint32_t bytes = 0) const {
    ptx::async_copy_arrive(full_barrier(cursor.stage));
    ptx::sync_warp();
    if (ptx::elect_one()) ptx::mbarrier_arrive_and_expect(full_barrier(cursor.stage), bytes);
  }

  /// The producer's last act. Peers arrive on this block's barriers, so the block must last until they all
  /// have. A cluster barrier would not do, unless it were a slow one that also waits for every store: it can
  /// overtake them.
  JITGEMM_DEVICE void drain(Cursor cursor) const {
    if constexpr (kSharingBlocks > 1) {
#pragma unroll 1
      for (int i = 0; i < kStages; ++i, cursor.advance()) wait_until_free(cursor);
    }
  }

  /// A consumer waits until the stage's data is there.
  JITGEMM_DEVICE void wait_until_full(Cursor cursor) const {
    ptx::mbarrier_wait(full_barrier(cursor.stage), cursor.phase);
  }

  /// A consumer's whole warp says that it has finished reading the stage. Lane r tells the block of rank r.
  JITGEMM_DEVICE void release(std::uint32_t stage) const {
    if (lane_index() >= kSharingBlocks) return;
    if constexpr (kSharingBlocks == 1) {
      ptx::mbarrier_arrive(empty_barrier(stage));
    } else {
      ptx::mbarrier_arrive(ptx::in_block(empty_barrier(stage), lane_index()));
    }
  }

 private:
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress empty_barrier(std::uint32_t stage) const {
    return full_barrier(kStages + stage);
  }

  ptx::SharedAddress stages_, barriers_;
};

}  // namespace jitgemm::kernels
