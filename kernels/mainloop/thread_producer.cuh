// Hopper's producer where an operand is gathered or permuted, which the copy engine cannot follow.
//
// The whole warpgroup copies that operand and the block scales with cp.async. One of its threads also has the
// copy engine bring the other operand, if that is plain. It never waits for a copy: the stage's barrier does.
// So the fence that wgmma needs after such copies falls to the consumers.
#pragma once

#include "mainloop/block_scales.cuh"
#include "mainloop/thread_loader.cuh"
#include "mainloop/tma_loader.cuh"
#include "scheduler/hopper_scheduler.cuh"

namespace jitgemm::kernels {

/// For a tile whose rows come from `kSources` operands in equal parts.
template <class Tile, int kSources, bool kWholeChunks>
class WarpgroupLoader {
 public:
  JITGEMM_DEVICE WarpgroupLoader(const InputParams* inputs, const std::int32_t* row_tokens)
      : first_(inputs[0], row_tokens, ptx::thread_index()),
        last_(inputs[kSources - 1], row_tokens, ptx::thread_index()) {}

  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t row, int live_rows, std::uint32_t block,
                           std::uint32_t depth) {
    first_.seek(batch, row, live_rows, block * Tile::kDepth, depth);
    last_.seek(batch, row, live_rows, block * Tile::kDepth, depth);
  }

  JITGEMM_DEVICE void load_next(ptx::SharedAddress tile) {
#pragma unroll
    for (int slab = 0; slab < Tile::kSlabs; ++slab, tile += Tile::kSlabBytes) {
      first_.template load_part<1>(0, tile);
      if constexpr (kSources > 1) last_.template load_part<1>(0, tile + Part::kBytes);
      first_.advance();
      last_.advance();
    }
  }

 private:
  using Part = OperandTile<typename Tile::Form, Tile::kRows / kSources, 1>;
  ThreadLoader<Part, kWarpgroupThreads, kWholeChunks> first_, last_;
};

template <class Config, class LeftTile, class RightTile, class Ring>
class ThreadProducer {
 public:
  /// Each warp arrives at a stage's barrier, and once more the thread that announces the copy engine's bytes.
  template <class Queue>
  JITGEMM_DEVICE static void run(const GemmParams& params, const Ring& ring, Queue queue,
                                 ptx::SharedAddress scales) {
    const std::uint32_t depth = size_of<Config::kDepth>(params.depth);
    const bool leads = warp_index() == 0;
    std::conditional_t<kLeftByThreads, NoLoader, TmaLoader<Config, LeftTile, Side::left>> plain_left(params);
    std::conditional_t<kRightByThreads, NoLoader, TmaLoader<Config, RightTile, Side::right>> plain_right(
        params);
    std::conditional_t<kLeftByThreads, WarpgroupLoader<LeftTile, 1, kWholeChunks>, NoLoader> left(
        &params.left, params.row_tokens);
    std::conditional_t<kRightByThreads, WarpgroupLoader<RightTile, Config::kProducts, kWholeChunks>, NoLoader>
        right(params.rights, params.row_tokens);
    ScaleLoader<Config, LeftTile::kSlabs, kWarpgroupThreads> scale_loader(params, ptx::thread_index());

    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    typename Ring::Cursor loading;
    HopperScheduler<Config, Queue> scheduler(params, queue, ptx::thread_index() == 0);
#pragma unroll 1
    while (uniform<Config>(scheduler.has_next())) {
      const WorkItem item = scheduler.next();
      const Place& place = item.place;
      const std::uint32_t blocks = uniform<Config>(item.blocks);
      plain_left.seek(place);
      plain_right.seek(place);
      left.seek(place.batch, place.row, place.live_rows, item.first_block, depth);
      right.seek(place.batch, place.column, place.live_columns, item.first_block, depth);
      scale_loader.seek(place, item.first_block);
#pragma unroll 1
      for (std::uint32_t block = 0; block < blocks; ++block) {
        const ptx::SharedAddress tiles = ring.data(loading.stage), barrier = ring.full_barrier(loading.stage);
        scheduler.count_down(blocks - block);
        ring.wait_until_free(loading);
        if (leads && ptx::elect_one()) {
          ptx::mbarrier_arrive_and_expect(barrier, plain_left.stage_bytes() + plain_right.stage_bytes());
          plain_left.load(item.first_block + block, tiles, barrier);
          plain_right.load(item.first_block + block, tiles + LeftTile::kBytes, barrier);
        }
        left.load_next(tiles);
        right.load_next(tiles + LeftTile::kBytes);
        scale_loader.load(scales + loading.stage * LeftTile::kSlabs * ScaleTile<Config>::kSlabBytes);
        scale_loader.advance(1);
        ring.publish(loading);
        loading.advance();
      }
    }
    ptx::async_copy_commit();
    ptx::async_copy_wait<0>();
    if (leads) ring.drain(loading);
    scheduler.drain();
  }

 private:
  static constexpr bool kLeftByThreads = kNeedsThreads<typename Config::Left>;
  static constexpr bool kRightByThreads = kNeedsThreads<typename Config::Right>;
  static constexpr bool kWholeChunks =
      Config::kDepth != kAtRunTime && Config::kDepth % kChunkElements<typename LeftTile::Element> == 0;

  /// Each operand has one of the two kinds of loader, and this in place of the other.
  struct NoLoader {
    template <class... Arguments>
    JITGEMM_DEVICE explicit NoLoader(const Arguments&... /*arguments*/) {}
    [[nodiscard]] JITGEMM_DEVICE std::uint32_t stage_bytes() const { return 0; }
    JITGEMM_DEVICE void load(std::uint32_t /*block*/, ptx::SharedAddress /*tile*/,
                             ptx::SharedAddress /*barrier*/) {}
    template <class... Arguments>
    JITGEMM_DEVICE void seek(Arguments... /*arguments*/) {}
    JITGEMM_DEVICE void load_next(ptx::SharedAddress /*tile*/) {}
  };
};

}  // namespace jitgemm::kernels
