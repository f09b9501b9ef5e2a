// The portable skeleton, for every GPU from sm_70 on: each warp both loads and multiplies.
//
// A team of warps works through its tiles with a ring of stages. The loads run ahead of the multiplying by
// all the stages but one, across tiles too, so that even shallow problems keep memory busy. A block is one
// team, or for tiny matrices several teams of one warp each. The multiplier is mma.sync or plain fused
// multiply-adds.
#pragma once

#include "epilogue/epilogue.cuh"
#include "mainloop/mma_multiplier.cuh"
#include "mainloop/simt_multiplier.cuh"
#include "mainloop/thread_loader.cuh"
#include "mainloop/volta_multiplier.cuh"
#include "scheduler/tile_scheduler.cuh"

namespace jitgemm::kernels {

enum class Multiplier : std::uint8_t { mma, split_mma, simt };

template <class Config>
class PortableGemm {
 public:
  JITGEMM_DEVICE static void run(const GemmParams& params) {
    const std::uint32_t warp_in_block = warp_index();
    const std::uint32_t team = warp_in_block / kTeamWarps;
    const std::uint32_t warp = warp_in_block % kTeamWarps;
    const std::uint32_t unit = ptx::block_index() * Config::kTeams + team;
    const std::uint32_t warp_row = warp % Config::kRowWarps * Sums::kRowBlocks * kFragmentRows;
    const std::uint32_t warp_column = warp / Config::kRowWarps * Sums::kColumns;
    const ptx::SharedAddress ring = ptx::shared_base() + team * kRingBytes;
    const ptx::SharedAddress staging = ptx::shared_base() + Config::kTeams * kRingBytes +
                                       warp_in_block * Config::kStagingBuffers * kStagingBytes;

    Scheduler scheduler(params, unit);
    Feeder feeder(params, unit, ring);
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    if (unit >= params.schedule.workers) return;
#pragma unroll 1
    for (int ahead = 1; ahead < Config::kStages; ++ahead) {
      feeder.begin_stage();
      feeder.template load_part<1>(0);
    }

    Epilogue<Config, kTeamWarps, false> epilogue(params, unit, warp, staging, 0);
    std::uint32_t stage = 0;
#pragma unroll 1
    while (scheduler.has_next()) {
      const WorkItem item = scheduler.next();

      const Place place = item.place.from(warp_row, warp_column);
      // A multiplier may skip what lies beyond it, which is zeros.
      int live_depth =
          place.is_live() ? size_of<Config::kDepth>(params.depth) - item.first_block * Config::kTileDepth : 0;
      Sums sums{};
#pragma unroll 1
      for (std::uint32_t block = 0; block < item.blocks; ++block) {
        feeder.begin_stage();
        // One meeting does for two things: this stage has landed, and all have left the one before, which is
        // refilled.
        if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<Config::kStages - 2>();
        kTeamWarps == 1 ? ptx::sync_warp() : ptx::sync_block();
        Engine::multiply(sums, ring + stage * kStageBytes, warp_row, warp_column, live_depth,
                         [&](int part) { feeder.template load_part<Engine::kLoadParts>(part); });
        stage = after(stage);
        live_depth -= Config::kTileDepth;
      }
      Engine::finish(sums);
      epilogue.run(sums, item, place);
    }
    if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<0>();
  }

 private:
  using Scheduler = TileScheduler<Config>;
  using LeftTile = OperandTile<typename Config::Left, Config::kTileRows, 1>;
  using RightTile = OperandTile<typename Config::Right, Config::kTileColumns, 1>;
  using Sums =
      Fragment<SumOf<typename LeftTile::Element>, Config::kTileRows / Config::kRowWarps / kFragmentRows,
               Config::kTileColumns / Config::kColumnWarps, kFragmentRows, Config::kRowRun>;
  using Engine = std::conditional_t<
      Config::kMultiplier == Multiplier::simt, SimtMultiplier<LeftTile, RightTile, Sums>,
      std::conditional_t<
          (ptx::kCapability < 75), VoltaMultiplier<LeftTile, RightTile, Sums>,
          MmaMultiplier<LeftTile, RightTile, Sums, Config::kMultiplier == Multiplier::split_mma>>>;

  static constexpr int kTeamWarps = Config::kRowWarps * Config::kColumnWarps;
  static constexpr int kTeamThreads = kTeamWarps * kWarpThreads;
  static constexpr int kStageBytes = LeftTile::kBytes + RightTile::kBytes;
  static constexpr int kRingBytes = Config::kStages * kStageBytes;

  JITGEMM_DEVICE static std::uint32_t after(std::uint32_t stage) {
    return stage + 1 == Config::kStages ? 0 : stage + 1;
  }

  template <class Tile, int kRows, int kLength = Tile::kDepthIsContiguous ? Config::kDepth : kRows>
  using Loader = ThreadLoader<Tile, kTeamThreads,
                              kLength != kAtRunTime && kLength % kChunkElements<typename Tile::Element> == 0>;

  /// The loading side of a thread. It walks the team's items with a scheduler of its own.
  class Feeder {
   public:
    JITGEMM_DEVICE Feeder(const GemmParams& params, std::uint32_t unit, ptx::SharedAddress ring)
        : depth_(size_of<Config::kDepth>(params.depth)),
          scheduler_(params, unit),
          left_(params.left, params.left_span, ptx::thread_index() % kTeamThreads),
          right_(params.right, params.right_span, ptx::thread_index() % kTeamThreads),
          ring_(ring) {}

    /// Finds what goes into the next stage. All the branching is here, so that loads and multiplications can
    /// form one straight run of code. Once the work has run out, stages are filled with zeros that nobody
    /// reads.
    JITGEMM_DEVICE void begin_stage() {
      stage_ = after(stage_);
      if (blocks_left_ > 1) {
        --blocks_left_;
        left_.advance();
        right_.advance();
      } else if (scheduler_.has_next()) {
        const WorkItem item = scheduler_.next();
        const Place& place = item.place;
        left_.seek(place.batch, place.row, place.live_rows, item.first_block * Config::kTileDepth, depth_);
        right_.seek(place.batch, place.column, place.live_columns, item.first_block * Config::kTileDepth,
                    depth_);
        blocks_left_ = item.blocks;
      } else {
        left_.stop();
        right_.stop();
      }
    }

    template <int kParts>
    JITGEMM_DEVICE void load_part(int part) const {
      left_.template load_part<kParts>(part, ring_ + stage_ * kStageBytes);
      right_.template load_part<kParts>(part, ring_ + stage_ * kStageBytes + LeftTile::kBytes);
      if constexpr (ptx::kCapability >= 80) {
        if (part == kParts - 1) ptx::async_copy_commit();
      }
    }

   private:
    std::uint32_t depth_;
    Scheduler scheduler_;
    Loader<LeftTile, Config::kRows> left_;
    Loader<RightTile, Config::kColumns> right_;
    ptx::SharedAddress ring_;
    std::uint32_t stage_ = Config::kStages - 1, blocks_left_ = 0;
  };
};

}  // namespace jitgemm::kernels
