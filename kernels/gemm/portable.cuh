// The portable skeleton, for every GPU from sm_70 on: each warp both loads and multiplies.
//
// A team of warps works through its tiles with a ring of stages. The loads run ahead of the multiplying by
// all the stages but one, across tiles too, so that even shallow problems keep memory busy. A block is one
// team, or for tiny matrices several teams of one warp each. The multiplier is mma.sync or plain fused
// multiply-adds.
//
// Config::kLoadsAhead and kDefersStores say how far neighbouring tiles overlap, and Config::Order how a
// stage's operations interleave.
#pragma once

#include "epilogue/deferred_store.cuh"
#include "epilogue/epilogue.cuh"
#include "mainloop/feeder.cuh"
#include "mainloop/mma_multiplier.cuh"
#include "mainloop/promotion.cuh"
#include "mainloop/sequencer.cuh"
#include "mainloop/simt_multiplier.cuh"
#include "mainloop/trim_depth.cuh"
#include "mainloop/volta_multiplier.cuh"
#include "scheduler/group_scheduler.cuh"

namespace jitgemm::kernels {

enum class Multiplier : std::uint8_t { mma, split_mma, simt };

template <class Config>
class PortableGemm {
 public:
  JITGEMM_DEVICE static void run(const GemmParams& params, const FormulaOperand* operands) {
    using TileEpilogue = Epilogue<Config, Sums, kTeamWarps, Store>;
    const std::uint32_t warp_in_block = warp_index();
    const std::uint32_t team = warp_in_block / kTeamWarps;
    const std::uint32_t warp = warp_in_block % kTeamWarps;
    const std::uint32_t unit = ptx::block_index() * Config::kTeams + team;
    const std::uint32_t warp_row = warp % Config::kRowWarps * Sums::kRowBlocks * kFragmentRows;
    const std::uint32_t warp_column = warp / Config::kRowWarps * Sums::kColumns;
    const ptx::SharedAddress ring = ptx::shared_base() + team * kRingBytes;
    const ptx::SharedAddress staging =
        ptx::shared_base() + kLayout.staging + warp_in_block * kWarpStagingBytes;
    const ptx::SharedAddress scales =
        ptx::shared_base() + kLayout.scales + team * Config::kStages * kScaleBytes;

    if constexpr (ptx::kCapability >= 90 && Config::kGrouping == Grouping::none) {
      if (unit < params.schedule.workers) TeamFeeder(params, {params, unit}, ring, scales).prefetch(params);
    }
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    if (unit >= params.schedule.workers) return;
    SchedulerFor<Config> scheduler(params, unit);
    TeamFeeder feeder(params, scheduler, ring, scales);
    if constexpr (Config::kLoadsAhead) feeder.template fill<0>();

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
      if (!Config::kLoadsAhead && item.blocks > 0) {
        // The zeros that followed the last item must have landed, and all must have left its epilogue.
        if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<0>();
        sync_team();
        feeder.restart(item);
        stage = 0;
      }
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
        Order order(feeder, epilogue.output());
        multiply(sums, order, {tiles, scales + stage * kScaleBytes, warp_row, warp_column, live_depth},
                 std::make_index_sequence<kPieces>{});
        stage = stage + 1 == Config::kStages ? 0 : stage + 1;
        live_depth -= Config::kTileDepth;
      }
      if constexpr (!kPromotes) Engine::finish(sums);
      epilogue.run(sums, item, place, members);
    }
    epilogue.drain();
    if constexpr (ptx::kCapability >= 80) ptx::async_copy_wait<0>();
  }

 private:
  using LeftTile = OperandTile<typename Config::Left, Config::kTileRows, 1>;
  using RightTile = OperandTile<typename Config::Right, Config::kTileColumns, 1>;
  using Total = TotalOf<Config>;
  using Sums = Fragment<Total, Config::kTileRows / Config::kRowWarps / kFragmentRows,
                        Config::kTileColumns / Config::kColumnWarps, kFragmentRows, Config::kRowRun>;

  /// As in WgmmaLoop. Pieces also keep the operands of a very wide fragment within the registers. That is
  /// all they do for types of more than 8 bits, so there they are just parts of the totals.
  static constexpr bool kHasPieces = Config::kPieceColumns > 0;
  static constexpr bool kPromotes = kHasPieces && sizeof(typename LeftTile::Element) == 1;
  using Piece = typename Sums::template Of<SumOf<typename LeftTile::Element>,
                                           kHasPieces ? Config::kPieceColumns : Sums::kColumns>;
  using Engine = std::conditional_t<
      Config::kMultiplier == Multiplier::simt, SimtMultiplier<LeftTile, RightTile, Piece>,
      std::conditional_t<
          (ptx::kCapability < 75), VoltaMultiplier<LeftTile, RightTile, Piece>,
          MmaMultiplier<LeftTile, RightTile, Piece, Config::kMultiplier == Multiplier::split_mma>>>;

  static constexpr int kTeamWarps = Config::kRowWarps * Config::kColumnWarps;
  static constexpr int kTeamThreads = kTeamWarps * kWarpThreads;
  static constexpr int kPieces = Sums::kColumns / Piece::kColumns;
  static constexpr int kStageBytes = LeftTile::kBytes + RightTile::kBytes;
  static constexpr int kRingBytes = Config::kStages * kStageBytes;
  static constexpr int kScaleBytes = ScaleTile<Config>::kSlabBytes;
  static constexpr int kWarpStagingBytes = Config::kStagingBuffers * kStagingBytes;
  static constexpr int kBuffers = Config::kTeams * kTeamWarps * Config::kStagingBuffers;
  static constexpr auto kLayout =
      PortableLayout(kStageBytes, kScaleBytes, Config::kTeams, Config::kStages, kBuffers);

  using TeamFeeder = Feeder<Config, LeftTile, RightTile, kTeamThreads>;
  using Results = typename Sums::template Of<float, Sums::kColumns / Config::kProducts>;
  using Store =
      std::conditional_t<Config::kDefersStores,
                         DeferredStore<OutputStoreFor<Config, false>, Results, Config::kStagingBuffers>,
                         PromptStoreFor<Config, false>>;
  using Order = std::conditional_t<Config::Order::kLength == 0, OwnOrder<Config, Engine, TeamFeeder, Store>,
                                   Sequencer<Config, Engine, TeamFeeder, Store>>;

  /// A warp's part of a stage.
  struct Stage {
    ptx::SharedAddress tiles, scales;
    std::uint32_t row, column;
    int live_depth;
  };

  JITGEMM_DEVICE static void sync_team() { kTeamWarps == 1 ? ptx::sync_warp() : ptx::sync_block(); }

  /// Adds one stage to the sums.
  template <std::size_t... kIndices>
  JITGEMM_DEVICE static void multiply(Sums& sums, Order& order, const Stage& stage,
                                      std::index_sequence<kIndices...> /*pieces*/) {
    (multiply_piece<kIndices>(sums, order, stage), ...);
  }

  template <int kPiece>
  JITGEMM_DEVICE static void multiply_piece(Sums& sums, Order& order, const Stage& stage) {
    constexpr int kColumn = kPiece * Piece::kColumns;
    // Experts leave many warps without rows. A branch also keeps the assembler from starting all the pieces
    // at once, for which it would spill. A Sequencer has loads to issue in every piece.
    constexpr bool kHasExperts = Config::Left::kGathered || Config::kGrouping >= Grouping::experts;
    constexpr bool kMaySkip = kHasExperts && Config::Order::kLength == 0 && kPieces > 2;
    if (kMaySkip && kPiece >= kPieces / 2 && stage.live_depth <= 0) return;
    const Engine engine(stage.tiles, stage.row, stage.column, kColumn, stage.live_depth);
    if constexpr (kPromotes) {
      Piece piece{};
      order.template multiply<kPiece, kPieces>(piece, engine);
      Engine::finish(piece);
      FragmentScales<Config, Piece> own;
      own.read(stage.scales, own.offsets_of(stage.row, stage.column + kColumn));
      own.promote(piece, sums, 0, kColumn / kCellSize);
    } else {
      Piece piece;
      for_each_value<kPiece>(sums, piece, [](const Total& total, Total& part) { part = total; });
      order.template multiply<kPiece, kPieces>(piece, engine);
      for_each_value<kPiece>(sums, piece, [](Total& total, const Total& part) { total = part; });
    }
  }

  template <int kPiece, class Function>
  JITGEMM_DEVICE static void for_each_value(Sums& sums, Piece& piece, Function function) {
#pragma unroll
    for (int block = 0; block < Piece::kRowBlocks; ++block) {
#pragma unroll
      for (int i = 0; i < Piece::kValuesPerBlock; ++i)
        function(sums.values[block][kPiece * Piece::kValuesPerBlock + i], piece.values[block][i]);
    }
  }
};

}  // namespace jitgemm::kernels
