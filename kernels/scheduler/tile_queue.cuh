#pragma once

#include "ptx/cluster.cuh"
#include "ptx/mbarrier.cuh"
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

}  // namespace jitgemm::kernels
