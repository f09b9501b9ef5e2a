// The warpgroup of the Hopper kernel that multiplies queries by keys, and turns the scores into weights.
//
// It holds Config::kHeldSlabs of the queries in registers, for which wgmma then reads half as much shared
// memory. That, and not the tensor cores, would otherwise set the pace.
#pragma once

#include "mainloop/wgmma_descriptor.cuh"
#include "mla/ring.cuh"
#include "mla/softmax.cuh"
#include "ptx/mma.cuh"
#include "ptx/wgmma.cuh"

namespace jitgemm::kernels {

template <class Config>
class Scorer {
 public:
  using Ring = AttentionRing<Config>;

  JITGEMM_DEVICE Scorer(const MlaParams& params, Ring ring)
      : params_(params), ring_(ring), scale_(Softmax::scale_of(params)) {}

  JITGEMM_DEVICE void run() {
#pragma unroll 1
    for (std::uint32_t blocks; (blocks = ring_.wait_for_piece()) != StageHeader::kEnd;
         ring_.cursor.advance()) {
      take_queries();
      Ring::announce_scores(0, ring_.cursor.stage);
      Ring::announce_scores(1, ring_.cursor.stage);
      Softmax softmax;
#pragma unroll 1
      for (std::uint32_t block = 0; block < blocks; ++block) {
        const std::uint32_t previous = ring_.cursor.stage;
        ring_.cursor.advance();
        Scores scores = score([&] {
          if (Config::kStaggers && block > 0) Ring::announce_scores(1, previous);
        });
        write_weights(scores, softmax);
        Ring::announce_scores(0, ring_.cursor.stage);
        if (!Config::kStaggers || block + 1 == blocks) Ring::announce_scores(1, ring_.cursor.stage);
      }
      finish(softmax);
      ring_.announce_softmax();
    }
  }

 private:
  using Element = typename Config::Element;
  using Shared = HopperAttentionLayout;
  using Softmax = OnlineSoftmax<Config>;
  using Scores = typename Softmax::Scores;
  using Tile = OperandTile<Form<Element, Layout::row_major, true>, Shared::kKeys, Ring::kLayout.slabs>;
  using Instruction = ptx::Wgmma<Element, Element, Shared::kKeys>;

  static constexpr int kSteps = (Config::kLatent + Config::kRope) * sizeof(Element) / kWgmmaDepthBytes;
  static constexpr int kHeldSteps = Config::kHeldSlabs * kWgmmaStepsPerSlab;

  JITGEMM_DEVICE static void meet() { ptx::barrier_sync(Ring::kScorerIsTogether, kWarpgroupThreads); }

  /// Where this lane points, to move the warp's 16 rows of one step as four matrices.
  JITGEMM_DEVICE static std::uint32_t matrix_offset(int step) {
    const std::uint32_t line =
        ptx::thread_index() / kWarpThreads % kWarpgroupWarps * kFragmentRows + lane_index() % kFragmentRows;
    return step / kWgmmaStepsPerSlab * Shared::kSlabBytes +
           swizzled_offset(line, step % kWgmmaStepsPerSlab * 2 + lane_index() / kFragmentRows);
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress resident_queries() const {
    return ring_.shared() + Ring::kLayout.query;
  }

  JITGEMM_DEVICE void take_queries() {
    ring_.wait_for_front();  // No keys come, but a barrier's phase must be waited for before the next ends.
#pragma unroll 4
    for (int step = kHeldSteps; step < kSteps; ++step) {
      ptx::store_matrices(resident_queries() + matrix_offset(step - kHeldSteps),
                          ptx::load_matrices<false>(ring_.data() + matrix_offset(step)));
    }
#pragma unroll
    for (int step = 0; step < kHeldSteps; ++step)
      queries_[step] = ptx::load_matrices<false>(ring_.data() + matrix_offset(step));
    ptx::fence_for_async_proxy();
    meet();
  }

  JITGEMM_DEVICE void start_slab(Scores& sums, int slab, bool adds) const {
    const WgmmaDescriptor<Tile> queries(resident_queries()), keys(ring_.data());
#pragma unroll
    for (int step = 0; step < std::min(kWgmmaStepsPerSlab, kSteps - slab * kWgmmaStepsPerSlab); ++step) {
      if (slab < Config::kHeldSlabs) {
        Instruction::template start<false>(sums.values[0], queries_[slab * kWgmmaStepsPerSlab + step],
                                           keys.at(0, slab, step), adds || step > 0);
      } else {
        Instruction::template start<false, false>(sums.values[0],
                                                  queries.at(0, slab - Config::kHeldSlabs, step),
                                                  keys.at(0, slab, step), adds || step > 0);
      }
    }
  }

  /// Tensor cores cut a sum of fp8 products to 14 bits, so there each slab is added in fp32. It calls
  /// `when_started()` once the last wgmma is under way.
  template <class Callback>
  [[nodiscard]] JITGEMM_DEVICE Scores score(Callback when_started) const {
    constexpr bool kPromotes = sizeof(Element) == 1;
    Scores sums, scores;
    ring_.wait_for_front();
#pragma unroll
    for (int slab = 0; slab < Ring::kLayout.slabs; ++slab) {
      if (slab == Ring::kFrontSlabs) ring_.wait_for_rest();
      if (kPromotes || slab == 0 || slab == Ring::kFrontSlabs) ptx::wgmma_fence();
      start_slab(sums, slab, slab > 0 && !kPromotes);
      const int done = slab + 1;
      const bool ends_sum = kPromotes || done == Ring::kLayout.slabs;
      if (ends_sum || done == Ring::kFrontSlabs) ptx::wgmma_commit();
      if (done == Ring::kLayout.slabs) when_started();
      if (!ends_sum) continue;
      ptx::wgmma_wait<0>();
#pragma unroll
      for (int i = 0; i < Scores::kValues; ++i) {
        ptx::pin_register(sums[i]);
        scores[i] = kPromotes && slab > 0 ? ptx::multiply_add(sums[i], scale_, scores[i])
                                          : ptx::multiply(sums[i], scale_);
      }
    }
    return scores;
  }

  JITGEMM_DEVICE void write_weights(Scores& scores, Softmax& softmax) const {
    if (ring_.progress().is_cut != 0) {
      const StageHeader::Owner owner = ring_.owner();
      Softmax::mask(scores, {owner.length, owner.tile, row_in_warpgroup()}, ring_.note(Shared::kPositions));
    }
    ptx::store_shared(ring_.row_note(Shared::kRescaling), softmax.weigh(scores));
    meet();  // The weights overwrite keys that the other warps have been reading.
#pragma unroll
    for (int step = 0; step < static_cast<int>(Shared::kKeys * sizeof(Element)) / kWgmmaDepthBytes; ++step)
      ptx::store_matrices(ring_.weights() + matrix_offset(step), Softmax::operand(scores, step));
    ptx::fence_for_async_proxy();
  }

  JITGEMM_DEVICE void finish(const Softmax& softmax) const {
    const StageHeader::Owner owner = ring_.owner();
    RowPair factors;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Row<Config> row =
          RowTiles<Config>::row(owner.sequence, owner.tile, row_in_warpgroup() + half * kCellSize);
      factors.values[half] = softmax.finish(params_, half, row, owner.slot, true);
    }
    ptx::store_shared(ring_.row_note(Shared::kNormalizing), factors);
  }

  const MlaParams& params_;
  Ring ring_;
  float scale_;
  Words<4> queries_[std::max(kHeldSteps, 1)];
};

}  // namespace jitgemm::kernels
