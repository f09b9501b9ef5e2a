// The portable skeleton, for every GPU from sm_70 on: each warp both loads and multiplies.
//
// A team of warps works through its tiles with a ring of stages. The loads run ahead of the multiplying by
// all the stages but one, across tiles too, so that even shallow problems keep memory busy. A block is one
// team, or for tiny matrices several teams of one warp each. The multiplier is mma.sync or plain fused
// multiply-adds.
#pragma once

#include "epilogue/epilogue.cuh"
#include "mainloop/block_scales.cuh"
#include "mainloop/feeder.cuh"
#include "mainloop/mma_multiplier.cuh"
#include "mainloop/simt_multiplier.cuh"
#include "mainloop/trim_depth.cuh"
#include "mainloop/volta_multiplier.cuh"
#include "scheduler/group_scheduler.cuh"

namespace jitgemm::kernels {

enum class Multiplier : std::uint8_t { mma, split_mma, simt };

/// Shared memory holds each team's ring, then each warp's staging buffer, then each team's scales.
template <class Config>
class PortableGemm {
 public:
  JITGEMM_DEVICE static void run(const GemmParams& params, const FormulaOperand* operands) {
    using TileEpilogue = Epilogue<Config, Sums, kTeamWarps, false>;
    const std::uint32_t warp_in_block = warp_index();
    const std::uint32_t team = warp_in_block / kTeamWarps;
    const std::uint32_t warp = warp_in_block % kTeamWarps;
    const std::uint32_t unit = ptx::block_index() * Config::kTeams + team;
    const std::uint32_t warp_row = warp % Config::kRowWarps * Sums::kRowBlocks * kFragmentRows;
    const std::uint32_t warp_column = warp / Config::kRowWarps * Sums::kColumns;
    const ptx::SharedAddress ring = ptx::shared_base() + team * kRingBytes;
    const ptx::SharedAddress staging = ptx::shared_base() + kStaging + warp_in_block * kWarpStagingBytes;
    const ptx::SharedAddress scales = ptx::shared_base() + kScales + team * Config::kStages * kScaleBytes;

    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    if (unit >= params.schedule.workers) return;
    SchedulerFor<Config> scheduler(params, unit);
    Feeder<Config, LeftTile, RightTile, kTeamThreads> feeder(params, scheduler, ring, scales);
#pragma unroll 1
    for (int ahead = 1; ahead < Config::kStages; ++ahead) {
      feeder.begin_stage();
      feeder.template load_part<1>(0);
    }

    TileEpilogue epilogue(params, operands, unit, warp, staging, 0);
    std::uint32_t stage = 0;
#pragma unroll 1
    while (scheduler.has_next()) {
      const WorkItem item = scheduler.next();
      const Place place = item.place.from(warp_row, warp_column);
      const typename TileEpilogue::Members members(params, item, place);
      // A multiplier may skip what lies beyond it, which is zeros.
      int live_depth =
          place.is_live() ? size_of<Config::kDepth>(params.depth) - item.first_block * Config::kTileDepth : 0;
      Sums sums{};
#pragma unroll 1
      for (std::uint32_t block = 0; block < item.blocks; ++block) {
        const ptx::SharedAddress tiles = ring + stage * kStageBytes;
        feeder.begin_stage();
        // One meeting does for two things: this stage has landed, and all have left the one before, which is
        // refilled.
        if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<Config::kStages - 2>();
        sync_team();
        if constexpr (Config::kGrouping == Grouping::depth) {
          if (trim_depth<LeftTile, RightTile, kTeamThreads>(item, block, tiles,
                                                            ptx::thread_index() % kTeamThreads))
            sync_team();
        }
        multiply(sums, tiles, scales + stage * kScaleBytes, warp_row, warp_column, live_depth,
                 [&](int part) { feeder.template load_part<Engine::kLoadParts>(part); });
        stage = stage + 1 == Config::kStages ? 0 : stage + 1;
        live_depth -= Config::kTileDepth;
      }
      if constexpr (!kPromotes) Engine::finish(sums);
      epilogue.run(sums, item, place, members);
    }
    if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<0>();
  }

 private:
  using LeftTile = OperandTile<typename Config::Left, Config::kTileRows, 1>;
  using RightTile = OperandTile<typename Config::Right, Config::kTileColumns, 1>;
  using Sums = Fragment<TotalOf<Config>, Config::kTileRows / Config::kRowWarps / kFragmentRows,
                        Config::kTileColumns / Config::kColumnWarps, kFragmentRows, Config::kRowRun>;

  /// As in WgmmaLoop. Pieces also keep the operands of a very wide fragment within the registers.
  static constexpr bool kPromotes = Config::kPieceColumns > 0;
  using Piece = typename Sums::template Of<SumOf<typename LeftTile::Element>,
                                           kPromotes ? Config::kPieceColumns : Sums::kColumns>;
  using Engine = std::conditional_t<
      Config::kMultiplier == Multiplier::simt, SimtMultiplier<LeftTile, RightTile, Piece>,
      std::conditional_t<
          (ptx::kCapability < 75), VoltaMultiplier<LeftTile, RightTile, Piece>,
          MmaMultiplier<LeftTile, RightTile, Piece, Config::kMultiplier == Multiplier::split_mma>>>;

  static constexpr int kTeamWarps = Config::kRowWarps * Config::kColumnWarps;
  static constexpr int kTeamThreads = kTeamWarps * kWarpThreads;
  static constexpr int kStageBytes = LeftTile::kBytes + RightTile::kBytes;
  static constexpr int kRingBytes = Config::kStages * kStageBytes;
  static constexpr int kScaleBytes = ScaleTile<Config>::kSlabBytes;
  static constexpr int kWarpStagingBytes = Config::kStagingBuffers * kStagingBytes;
  static constexpr int kStaging = Config::kTeams * kRingBytes;
  static constexpr int kScales = kStaging + Config::kTeams * kTeamWarps * kWarpStagingBytes;

  JITGEMM_DEVICE static void sync_team() { kTeamWarps == 1 ? ptx::sync_warp() : ptx::sync_block(); }

  /// Adds one stage to the sums.
  template <class LoadPart>
  JITGEMM_DEVICE static void multiply(Sums& sums, ptx::SharedAddress tiles, ptx::SharedAddress scales,
                                      std::uint32_t warp_row, std::uint32_t warp_column, int live_depth,
                                      LoadPart load_part) {
    if constexpr (kPromotes) {
#pragma unroll
      for (int column = 0; column < Sums::kColumns; column += Piece::kColumns) {
        Piece piece{};
        Engine::multiply(piece, tiles, warp_row, warp_column + column, live_depth, [&](int part) {
          if (column == 0) load_part(part);
        });
        Engine::finish(piece);
        FragmentScales<Config, Piece> own;
        own.read(scales, own.offsets_of(warp_row, warp_column + column));
        own.promote(piece, sums, 0, column / kCellSize);
      }
    } else {
      Engine::multiply(sums, tiles, warp_row, warp_column, live_depth, load_part);
    }
  }
};

}  // namespace jitgemm::kernels
