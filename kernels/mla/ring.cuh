// What the warpgroups of the Hopper kernel share: a ring of stages, with notes beside each.
//
// A piece of work takes one stage for its queries, and then one for each block of keys. A stage passes from
// the producer to the scorer, from there to the two warpgroups that sum the values, and from them back.
//
// Summers that start on a block together share the tensor cores with the next block's scores, and leave them
// idle during its softmax. With Config::kStaggers, the second summer waits for that softmax instead. It then
// frees its stage just when the scorer wants it back, since only two stages of 16-bit keys fit. So the slabs
// that only the first summer reads, the front, have barriers of their own: they are refilled early, and the
// scorer starts on them while the rest comes from L2.
#pragma once

#include "mainloop/pipeline.cuh"
#include "params/mla.cuh"

namespace jitgemm::kernels {

constexpr int kValueWarpgroups = 2;

/// What the producer says about a stage.
struct StageHeader {
  static constexpr std::uint32_t kEnd = ~0U;

  /// Which piece it belongs to.
  struct alignas(16) Owner {
    std::uint32_t sequence, tile, slot, length;
  };
  struct alignas(8) Progress {
    std::uint32_t blocks_left;  ///< After this stage, or kEnd in a stage that ends the work.
    std::uint32_t is_cut;       ///< Whether any of its keys may have to be masked.
  };
};

template <class Config>
class AttentionRing {
 public:
  using Layout = HopperAttentionLayout;
  static constexpr Layout kLayout{Config::kLatent, Config::kRope, sizeof(typename Config::Element),
                                  Config::kHeldSlabs, Config::kStages};
  using Stages = Pipeline<Config::kStages, kLayout.stage_bytes, kWarpgroupWarps * kWarpArrivals,
                          kValueWarpgroups * kWarpgroupWarps, Config::kCluster>;
  using Fronts = Pipeline<Config::kStages, kLayout.stage_bytes, 1, kWarpgroupWarps, Config::kCluster>;
  static constexpr int kFrontSlabs = Config::kStaggers ? kLayout.latent_slabs / kValueWarpgroups : 0;
  static_assert(!Config::kStaggers || Config::kBoxKeys > 0);

  /// The scorer may be some stages ahead, so what it hands over has a barrier for each.
  enum NamedBarrier : std::uint32_t {
    kScorerIsTogether = 1,
    /// A block's weights and rescaling are written. Each summer has its own.
    kScoresReady,
    /// So are the factors that normalise a piece.
    kSoftmaxReady = kScoresReady + kValueWarpgroups * Layout::kMostStages,
    /// A summer's warps have transposed their values.
    kTransposedValuesReady = kSoftmaxReady + Layout::kMostStages,
    kBarriers = kTransposedValuesReady + kValueWarpgroups,
  };
  static_assert(Config::kStages <= Layout::kMostStages && kBarriers <= 16);

  JITGEMM_DEVICE explicit AttentionRing(ptx::SharedAddress shared)
      : stages(shared, shared + kLayout.barriers),
        fronts(shared, shared + kLayout.barriers + 2 * Config::kStages * kBarrierBytes) {}

  JITGEMM_DEVICE void initialize() const {
    stages.initialize();
    if constexpr (kFrontSlabs > 0) fronts.initialize();
  }

  /// The scorer announces each of these, and summers wait for it.
  JITGEMM_DEVICE static void announce_scores(std::uint32_t side, std::uint32_t stage) {
    ptx::barrier_arrive(kScoresReady + side * Layout::kMostStages + stage, 2 * kWarpgroupThreads);
  }
  JITGEMM_DEVICE void wait_for_scores(std::uint32_t side) const {
    ptx::barrier_sync(kScoresReady + side * Layout::kMostStages + cursor.stage, 2 * kWarpgroupThreads);
  }
  JITGEMM_DEVICE void announce_softmax() const {
    ptx::barrier_arrive(kSoftmaxReady + cursor.stage, (1 + kValueWarpgroups) * kWarpgroupThreads);
  }
  JITGEMM_DEVICE void wait_for_softmax() const {
    ptx::barrier_sync(kSoftmaxReady + cursor.stage, (1 + kValueWarpgroups) * kWarpgroupThreads);
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress shared() const { return stages.data(0); }
  /// These are of the stage at the cursor.
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress data() const { return stages.data(cursor.stage); }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress weights() const {
    return data() + kLayout.latent_slabs * Layout::kSlabBytes;
  }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress note(int offset) const {
    return shared() + kLayout.notes + cursor.stage * Layout::kNoteBytes + offset;
  }
  /// Where a note has the two rows of this lane, in any of the warpgroups.
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress row_note(int offset) const {
    return note(offset) + ptx::thread_index() % kWarpgroupThreads / 4 * 2 * sizeof(float);
  }

  JITGEMM_DEVICE void write_header(StageHeader::Owner its_owner, StageHeader::Progress its_progress) const {
    ptx::store_shared(note(Layout::kHeader), its_owner);
    ptx::store_shared(note(Layout::kHeader + sizeof(its_owner)), its_progress);
  }
  [[nodiscard]] JITGEMM_DEVICE StageHeader::Owner owner() const {
    return ptx::load_shared<StageHeader::Owner>(note(Layout::kHeader));
  }
  [[nodiscard]] JITGEMM_DEVICE StageHeader::Progress progress() const {
    return ptx::load_shared<StageHeader::Progress>(note(Layout::kHeader + sizeof(StageHeader::Owner)));
  }

  /// Waits for a piece's first stage, and returns its blocks, or StageHeader::kEnd. A whole warp calls it.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t wait_for_piece() const {
    stages.wait_until_full(cursor);
    return ptx::shuffle(progress().blocks_left, 0);
  }

  /// These wait until wgmma can read that part of the stage's keys.
  JITGEMM_DEVICE void wait_for_front() const {
    if constexpr (kFrontSlabs > 0) fronts.wait_until_full(cursor);
  }
  JITGEMM_DEVICE void wait_for_rest() const {
    stages.wait_until_full(cursor);
    if constexpr (Config::kBoxKeys == 0) ptx::fence_for_async_proxy();
  }

  Stages stages;
  Fronts fronts;
  typename Stages::Cursor cursor;
};

/// The upper of this lane's two rows in a tile of 64.
JITGEMM_DEVICE std::uint32_t row_in_warpgroup() {
  return ptx::thread_index() / kWarpThreads % kWarpgroupWarps * kFragmentRows + lane_index() / 4;
}

}  // namespace jitgemm::kernels
