// The warpgroup of the Hopper kernel that multiplies queries by keys, and turns the scores into weights.
//
// It holds Config::kHeldSlabs of the queries in registers. wgmma then reads half as much shared memory for
// those, and the room that they would take is a third stage.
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
      hand_over(Ring::kScoresReady, ring_.cursor.stage);
      Softmax softmax;
#pragma unroll 1
      for (std::uint32_t block = 0; block < blocks; ++block) {
        const std::uint32_t previous = ring_.cursor.stage;
        ring_.wait_for_next_block();
        Scores scores;
        multiply(scores, [&] {
          if (block > 0) hand_over(Ring::kScoresReady, previous);
        });
        write_weights(scores, softmax);
        if (!kStaggers || block + 1 == blocks) hand_over(Ring::kScoresReady, ring_.cursor.stage);
      }
      finish(softmax);
      hand_over(Ring::kSoftmaxReady, ring_.cursor.stage);
    }
  }

 private:
  using Element = typename Config::Element;
  using Layout = HopperAttentionLayout;
  using Softmax = OnlineSoftmax<Config>;
  using Scores = typename Softmax::Scores;
  using Tile =
      OperandTile<Form<Element, kernels::Layout::row_major, true>, Layout::kKeys, Ring::kLayout.slabs>;
  using Instruction = ptx::Wgmma<Element, Element, Layout::kKeys>;

  static constexpr int kSteps = (Config::kLatent + Config::kRope) * sizeof(Element) / kWgmmaDepthBytes;
  static constexpr int kHeldSteps = Config::kHeldSlabs * kWgmmaStepsPerSlab;
  /// Were a block's weights handed over at once, its values would share the tensor cores with the next
  /// block's scores, and leave them idle during the next softmax. So they are held back until this step of
  /// those scores.
  static constexpr int kHandoverStep = kSteps * Config::kStaggerEighths / 8;
  static constexpr bool kStaggers = kHandoverStep > 0;

  JITGEMM_DEVICE static void hand_over(typename Ring::NamedBarrier barrier, std::uint32_t stage) {
    ptx::barrier_arrive(barrier + stage, Ring::kHandoverThreads);
  }
  JITGEMM_DEVICE static void meet() { ptx::barrier_sync(Ring::kScorerIsTogether, kWarpgroupThreads); }

  /// Where this lane points, to move the warp's 16 rows of one step as four matrices.
  JITGEMM_DEVICE static std::uint32_t matrix_offset(int step) {
    const std::uint32_t line =
        ptx::thread_index() / kWarpThreads % kWarpgroupWarps * kFragmentRows + lane_index() % kFragmentRows;
    return step / kWgmmaStepsPerSlab * Layout::kSlabBytes +
           swizzled_offset(line, step % kWgmmaStepsPerSlab * 2 + lane_index() / kFragmentRows);
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress resident_queries() const {
    return ring_.shared() + Ring::kLayout.query;
  }

  JITGEMM_DEVICE void take_queries() {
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

  template <class Callback>
  JITGEMM_DEVICE void multiply(Scores& scores, Callback at_handover) const {
    const WgmmaDescriptor<Tile> queries(resident_queries()), keys(ring_.data());
    ptx::wgmma_fence();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (kStaggers && step == kHandoverStep) {
        ptx::wgmma_commit();
        at_handover();
        ptx::wgmma_fence();
      }
      const int slab = step / kWgmmaStepsPerSlab, in_slab = step % kWgmmaStepsPerSlab;
      if (step < kHeldSteps) {
        Instruction::template start<false>(scores.values[0], queries_[step], keys.at(0, slab, in_slab),
                                           step > 0);
      } else {
        Instruction::template start<false, false>(scores.values[0],
                                                  queries.at(0, slab - Config::kHeldSlabs, in_slab),
                                                  keys.at(0, slab, in_slab), step > 0);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<0>();
#pragma unroll
    for (int i = 0; i < Scores::kValues; ++i) ptx::pin_register(scores[i]);
  }

  JITGEMM_DEVICE void write_weights(Scores& scores, Softmax& softmax) const {
#pragma unroll
    for (int i = 0; i < Scores::kValues; ++i) scores[i] = ptx::multiply(scores[i], scale_);
    if (ring_.progress().is_cut != 0) {
      const StageHeader::Owner owner = ring_.owner();
      Softmax::mask(scores, {owner.length, owner.tile, row_in_warpgroup()}, ring_.note(Layout::kPositions));
    }
    ptx::store_shared(ring_.row_note(Layout::kRescaling), softmax.weigh(scores));
    meet();  // The weights overwrite keys that the other warps have been reading.
#pragma unroll
    for (int step = 0; step < static_cast<int>(Layout::kKeys * sizeof(Element)) / kWgmmaDepthBytes; ++step)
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
    ptx::store_shared(ring_.row_note(Layout::kNormalizing), factors);
  }

  const MlaParams& params_;
  Ring ring_;
  float scale_;
  Words<4> queries_[std::max(kHeldSteps, 1)];
};

}  // namespace jitgemm::kernels
