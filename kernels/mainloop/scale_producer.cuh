// Beside a producer that uses the copy engine, the warps that add the block scales to each stage.
#pragma once

#include "mainloop/block_scales.cuh"
#include "scheduler/hopper_scheduler.cuh"

namespace jitgemm::kernels {

template <class Config, int kSlabs, class Ring>
class ScaleProducer {
 public:
  /// They take the stages in turn, since a lone warp can be slower than the consumers of a small tile.
  static constexpr int kWarps = 2;

  /// `turn` counts those warps.
  template <class Queue>
  JITGEMM_DEVICE static void run(const GemmParams& params, const Ring& ring, Queue queue,
                                 ptx::SharedAddress scales, std::uint32_t turn) {
    ScaleProducer producer(ring, scales, turn);
    if constexpr (Config::kGrouping != Grouping::none) producer.wait_for_previous_kernel_();
#pragma unroll 1
    for (HopperScheduler<Config, Queue> scheduler(params, queue); uniform<Config>(scheduler.has_next());) {
      WorkItem item = scheduler.next();
      item.blocks = uniform<Config>(item.blocks);
      const ScaleLoader<Config, kSlabs, kWarpThreads, true> in_chunks(params, lane_index());
      if (kPrefersChunks && uniform<Config>(in_chunks.allows_chunks(item.place))) {
        producer.load(in_chunks, item);
      } else {
        producer.load(ScaleLoader<Config, kSlabs, kWarpThreads>(params, lane_index()), item);
      }
    }
    ptx::async_copy_commit();
    ptx::async_copy_wait<0>();
  }

 private:
  /// Chunks save instructions, which large tiles are short of. Small ones are bound by loading, and there
  /// chunks are up to a tenth slower.
  static constexpr bool kPrefersChunks = Config::kTileRows * Config::kTileColumns > 128 * 64;

  JITGEMM_DEVICE ScaleProducer(const Ring& ring, ptx::SharedAddress scales, std::uint32_t turn)
      : ring_(ring), scales_(scales), cursor_{.stage = turn}, block_(turn) {}

  template <class Loader>
  JITGEMM_DEVICE void load(Loader loader, const WorkItem& item) {
    loader.seek(item.place, item.first_block + block_);
#pragma unroll 1
    for (; block_ < item.blocks; block_ += kWarps) {
      ring_.wait_until_free(cursor_);
      wait_for_previous_kernel_();
      loader.load(scales_ + cursor_.stage * kSlabs * ScaleTile<Config>::kSlabBytes);
      ring_.publish(cursor_);
      loader.advance(kWarps);
      cursor_.advance(kWarps);
    }
    block_ -= item.blocks;
  }

  LateWait wait_for_previous_kernel_;
  Ring ring_;
  ptx::SharedAddress scales_;
  typename Ring::Cursor cursor_;
  std::uint32_t block_;  ///< Counted from the item's first.
};

}  // namespace jitgemm::kernels
