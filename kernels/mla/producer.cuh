// The warpgroup of the Hopper kernel that finds the work, and fills the ring with queries and keys.
#pragma once

#include "mla/key_loader.cuh"
#include "mla/page_loader.cuh"
#include "mla/ring.cuh"
#include "mla/softmax.cuh"

namespace jitgemm::kernels {

template <class Config>
class AttentionProducer {
 public:
  using Ring = AttentionRing<Config>;

  JITGEMM_DEVICE AttentionProducer(const MlaParams& params, Ring ring) : params_(params), ring_(ring) {}

  JITGEMM_DEVICE void run(KeyScheduler<Config>& scheduler) {
    Piece piece;
#pragma unroll 1
    while (scheduler.next(piece)) {
#pragma unroll 1
      for (std::uint32_t turn = 0; turn < Tiles::kCount; turn += Config::kTileLanes)
        load_piece(piece, turn + scheduler.first_tile());
    }
    take_front(0);
    wait_for_stage();
    publish({}, {.blocks_left = StageHeader::kEnd});
    ptx::async_copy_commit();
    ptx::async_copy_wait<0>();
    if constexpr (Ring::kFrontSlabs > 0) ring_.fronts.drain(ring_.cursor);
    ring_.stages.drain(ring_.cursor);
  }

 private:
  using Element = typename Config::Element;
  using Layout = HopperAttentionLayout;
  using Tiles = RowTiles<Config>;
  static constexpr bool kUsesTma = Config::kBoxKeys > 0;
  using Loader = std::conditional_t<kUsesTma, PageLoader<Config>, KeyLoader<Config, kWarpgroupThreads>>;

  JITGEMM_DEVICE void wait_for_stage() const { ring_.stages.wait_until_free(ring_.cursor); }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress barrier() const {
    return ring_.stages.full_barrier(ring_.cursor.stage);
  }

  /// Waits until the stage's front is free, and announces the bytes that the copy engine will bring to it.
  JITGEMM_DEVICE void take_front(std::uint32_t bytes) const {
    if constexpr (Ring::kFrontSlabs > 0) {
      ring_.fronts.wait_until_free(ring_.cursor);
      if (ptx::thread_index() == 0)
        ptx::mbarrier_arrive_and_expect(ring_.fronts.full_barrier(ring_.cursor.stage), bytes);
    }
  }

  /// Each warp arrives, and the first announces the copy engine's bytes as it does.
  JITGEMM_DEVICE void publish(StageHeader::Owner owner, StageHeader::Progress progress,
                              std::uint32_t bytes = 0) {
    if (ptx::thread_index() == 0) ring_.write_header(owner, progress);
    ring_.stages.publish(ring_.cursor, warp_index() == 0 ? bytes : 0);
    ring_.cursor.advance();
  }

  JITGEMM_DEVICE void load_piece(const Piece& piece, std::uint32_t tile) {
    const StageHeader::Owner owner{piece.sequence, tile, piece.slot, piece.length};
    Loader loader(params_, piece, Tiles::kv_head(tile));
    take_front(0);
    wait_for_stage();
    load_queries(piece.sequence, tile);
    publish(owner, {.blocks_left = piece.blocks});
#pragma unroll 1
    for (std::uint32_t block = 0; block < piece.blocks; ++block) {
      constexpr int kFront = Ring::kFrontSlabs, kSlabs = Ring::kLayout.slabs;
      if constexpr (kUsesTma) {
        if (Config::kStaggers && block > 0) loader.prefetch_slabs(kFront, kSlabs);
        take_front(kFront * Layout::kSlabBytes);
        loader.load_slabs(0, kFront, ring_.data(), ring_.fronts.full_barrier(ring_.cursor.stage));
        wait_for_stage();
        loader.load_slabs(kFront, kSlabs, ring_.data(), barrier());
        loader.finish_block(ring_.note(Layout::kPositions));
      } else {
        loader.load_next(ring_.data(), ring_.note(Layout::kPositions), [&] { wait_for_stage(); });
      }
      publish(owner,
              {piece.blocks - 1 - block, Horizon<Config>::cuts(piece.length, piece.first_block + block)},
              kUsesTma ? (kSlabs - kFront) * Layout::kSlabBytes : 0);
    }
  }

  /// They lie in the stage as keys would. Rows that do not exist become zeros.
  JITGEMM_DEVICE void load_queries(std::uint32_t sequence, std::uint32_t tile) const {
    constexpr std::uint32_t kLinesAtOnce = kWarpgroupThreads / kLineChunks;
    constexpr std::uint32_t kRowBytes = (Config::kLatent + Config::kRope) * sizeof(Element);
    const std::uint32_t chunk = ptx::thread_index() % kLineChunks;
#pragma unroll 1
    for (std::uint32_t line = ptx::thread_index() / kLineChunks; line < kWgmmaRows; line += kLinesAtOnce) {
      const Row<Config> row = Tiles::row(sequence, tile, line);
      const auto* const source =
          reinterpret_cast<const Words<4>*>(row.template in<const Element>(params_.q)) + chunk;
#pragma unroll
      for (int slab = 0; slab < Ring::kLayout.slabs; ++slab) {
        const bool live = row.exists && slab * kLineBytes + chunk * kChunkBytes < kRowBytes;
        ptx::async_copy<kChunkBytes>(ring_.data() + slab * Layout::kSlabBytes + swizzled_offset(line, chunk),
                                     source + slab * kLineChunks, live ? kChunkBytes : 0);
      }
    }
  }

  const MlaParams& params_;
  Ring ring_;
};

}  // namespace jitgemm::kernels
