// A consumer warpgroup's main loop: multiplies stage after stage into its fragments.
#pragma once

#include "mainloop/operand_reader.cuh"
#include "mainloop/promotion.cuh"
#include "mainloop/wgmma_descriptor.cuh"
#include "ptx/wgmma.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// Tensor cores round toward zero as they add, and for fp8 keep only about 14 bits. Where that will not do,
/// or each slab has scales of its own, Config::kPieceColumns is set. The loop then multiplies piece by piece,
/// each one slab deep, 64 rows high and that wide, and promotes each into the totals. Otherwise wgmma adds
/// straight into them.
///
/// Under Config::kSplitsInputs a stage holds fp32 as a slab of high tf32 parts and one of low parts, and a
/// piece is three products. That of the two low parts is below fp32's precision, and is left out.
template <class Config, class LeftTile, class RightTile, class Sums, class Pipeline>
class WgmmaLoop {
 public:
  /// The warp's rows of the tile start at `warp_row`, and its warpgroup's at `first_row`.
  JITGEMM_DEVICE WgmmaLoop(const Pipeline& pipeline, ptx::SharedAddress scales, std::uint32_t first_row,
                           std::uint32_t warp_row)
      : pipeline_(pipeline),
        scales_(scales),
        left_offset_(first_row * kLineBytes),
        warp_row_(warp_row),
        scale_offsets_(Scales::offsets_of(warp_row, 0)) {
    // Once they have been through a shuffle, the compiler keeps them rather than work them out for each
    // stage.
    if constexpr (Config::LeftScales::kPresent)
      scale_offsets_.left = ptx::shuffle(scale_offsets_.left, lane_index());
    if constexpr (Config::RightScales::kRun == 1)
      scale_offsets_.right = ptx::shuffle(scale_offsets_.right, lane_index());
  }

  /// Passes over stages that another warpgroup consumes.
  JITGEMM_DEVICE void skip(std::uint32_t blocks) { cursor_.skip(blocks); }

  /// Adds the product over the next `blocks` stages to the first `kRowBlocks` blocks of rows of `sums`. Calls
  /// `prepare(block, address)` when a stage has landed, and `all_started` once the last wgmma is under way.
  template <int kRowBlocks, class Prepare, class Callback>
  JITGEMM_DEVICE void run(Sums& sums, std::uint32_t blocks, Prepare prepare, Callback all_started) {
    std::uint32_t previous = 0;
#pragma unroll 1
    for (std::uint32_t block = 0; block < blocks; ++block) {
      const std::uint32_t stage = cursor_.stage;
      const Operands operands{WgmmaDescriptor<LeftTile>(pipeline_.data(stage) + left_offset_),
                              WgmmaDescriptor<RightTile>(pipeline_.data(stage) + LeftTile::kBytes)};
      pipeline_.wait_until_full(cursor_);
      prepare(block, pipeline_.data(stage));
      if constexpr (kRowBlocks == 0) {
        ptx::sync_warp();
        pipeline_.release(stage);
      } else if constexpr (kPromotes) {
        promote_stage<kRowBlocks>(sums, operands, stage);
      } else if constexpr (kTurnsLeft) {
        turn_stage<kRowBlocks>(sums, operands, stage);
      } else {
        // One stage's wgmmas keep running while the next stage's are started.
        start_stage<kRowBlocks>(sums, operands);
        ptx::wgmma_wait<1>();
        if (block > 0) pipeline_.release(previous);
        previous = stage;
      }
      cursor_.advance();
    }
    all_started();
    if constexpr (kRowBlocks > 0 && !kPromotes && !kTurnsLeft) {
      wait_for<0>(sums);
      if (blocks > 0) pipeline_.release(previous);
    }
  }

 private:
  static constexpr bool kPromotes = Config::kPieceColumns > 0;
  static constexpr bool kTurnsLeft = !LeftTile::kDepthIsContiguous && sizeof(typename LeftTile::Element) == 4;
  static constexpr int kWidth = kPromotes ? Config::kPieceColumns : Sums::kColumns;
  using Piece = Fragment<SumOf<typename LeftTile::Element>, 1, kWidth, kWgmmaRows>;

  using Instruction = ptx::Wgmma<typename LeftTile::Element, typename RightTile::Element, kWidth>;
  using Scales = FragmentScales<Config, Sums>;

  struct Operands {
    WgmmaDescriptor<LeftTile> left;
    WgmmaDescriptor<RightTile> right;
  };

  template <class Values>
  JITGEMM_DEVICE static void start(Values& values, std::uint64_t left, std::uint64_t right, bool accumulate) {
    Instruction::template start<!LeftTile::kDepthIsContiguous, !RightTile::kDepthIsContiguous>(
        values, left, right, accumulate);
  }

  /// Waits for all but the `kPending` latest groups of wgmmas, after which `values` may be read.
  template <int kPending, class Values>
  JITGEMM_DEVICE static void wait_for(Values& values) {
    ptx::wgmma_wait<kPending>();
#pragma unroll
    for (int i = 0; i < Values::kValues; ++i) ptx::pin_register(values[i]);
  }

  /// A branch between the fence and the commit would make ptxas wait for each wgmma in turn.
  template <int kRowBlocks>
  JITGEMM_DEVICE static void start_stage(Sums& sums, const Operands& operands) {
    ptx::wgmma_fence();
#pragma unroll
    for (int slab = 0; slab < LeftTile::kSlabs; ++slab) {
#pragma unroll
      for (int step = 0; step < kWgmmaStepsPerSlab; ++step) {
#pragma unroll
        for (int block = 0; block < kRowBlocks; ++block) {
          start(sums.values[block], operands.left.at(block * Sums::kBlockStride, slab, step),
                operands.right.at(0, slab, step), true);
        }
      }
    }
    ptx::wgmma_commit();
  }

  /// wgmma transposes only 16-bit operands. But it takes left from registers too, so ordinary loads can turn
  /// a left of tf32 whose depth is not contiguous, which would otherwise need a copy in global memory.
  ///
  /// Left's registers are not free until their wgmmas have ended, so while they are filled again the tensor
  /// cores stand idle, unless they work for another warpgroup.
  template <int kRowBlocks>
  JITGEMM_DEVICE void turn_stage(Sums& sums, const Operands& operands, std::uint32_t stage) const {
    constexpr int kSteps = LeftTile::kSlabs * kWgmmaStepsPerSlab;
    constexpr int kStepDepth = LeftTile::kDepth / kSteps;
    // The rows below a low tile are dropped. They repeat its own, since what follows it may still be filling.
    const std::uint32_t row = LeftTile::kBoxesPerSlab == 1 ? warp_row_ % LeftTile::kLineElements : warp_row_;
    const TurningReader<LeftTile, true> reader(pipeline_.data(stage), row);
    Words<4> left[kSteps * kRowBlocks];
#pragma unroll
    for (int i = 0; i < kSteps * kRowBlocks; ++i)
      left[i] = reader.read(i % kRowBlocks * Sums::kBlockStride, i / kRowBlocks * kStepDepth);
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < kSteps * kRowBlocks; ++i) {
      const int step = i / kRowBlocks;
      Instruction::template start<false>(
          sums.values[i % kRowBlocks], left[i],
          operands.right.at(0, step / kWgmmaStepsPerSlab, step % kWgmmaStepsPerSlab), true);
    }
    ptx::wgmma_commit();
    wait_for<0>(sums);
    pipeline_.release(stage);
  }

  /// Where a piece lies in a stage and in the warp's fragment.
  struct PiecePlace {
    int slab, row_block, column;
  };

  JITGEMM_DEVICE static void start_piece(Piece& piece, const Operands& operands, PiecePlace place) {
    ptx::wgmma_fence();
#pragma unroll
    for (int product = 0; product < (Config::kSplitsInputs ? 3 : 1); ++product) {
      const int left_slab = Config::kSplitsInputs ? product == 0 : place.slab;
      const int right_slab = Config::kSplitsInputs ? product == 1 : place.slab;
#pragma unroll
      for (int step = 0; step < kWgmmaStepsPerSlab; ++step) {
        start(piece.values[0], operands.left.at(place.row_block * Sums::kBlockStride, left_slab, step),
              operands.right.at(place.column, right_slab, step), product > 0 || step > 0);
      }
    }
    ptx::wgmma_commit();
  }

  /// While a piece is promoted, the tensor cores work for another warpgroup, or on the next piece if there
  /// are registers for two.
  template <int kRowBlocks>
  JITGEMM_DEVICE void promote_stage(Sums& sums, const Operands& operands, std::uint32_t stage) const {
    constexpr int kAcross = Sums::kColumns / kWidth;
    constexpr int kPieces = (Config::kSplitsInputs ? 1 : LeftTile::kSlabs) * kRowBlocks * kAcross;
    constexpr int kAhead = Config::kPiecesInFlight - 1;
    const auto place_of = [](int piece) {
      return PiecePlace{piece / kAcross / kRowBlocks, piece / kAcross % kRowBlocks, piece % kAcross * kWidth};
    };
    // wgmma keeps shared memory so busy that a read takes about as long as a piece, so they all come first.
    Scales scales[LeftTile::kSlabs];
#pragma unroll
    for (int slab = 0; slab < LeftTile::kSlabs; ++slab)
      scales[slab].read(scales_ + (stage * LeftTile::kSlabs + slab) * ScaleTile<Config>::kSlabBytes,
                        scale_offsets_);
    Piece pieces[Config::kPiecesInFlight];
    if constexpr (kAhead > 0) start_piece(pieces[0], operands, place_of(0));
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      const bool starts_another = i + kAhead < kPieces;
      if (starts_another)
        start_piece(pieces[(i + kAhead) % Config::kPiecesInFlight], operands, place_of(i + kAhead));
      const auto [slab, row_block, column] = place_of(i);
      Piece& piece = pieces[i % Config::kPiecesInFlight];
      starts_another ? wait_for<kAhead>(piece) : wait_for<0>(piece);
      if (i == kPieces - 1) {
        ptx::sync_warp();  // Every lane has read its scales.
        pipeline_.release(stage);
      }
      scales[slab].promote(piece, sums, 2 * row_block, column / kCellSize);
    }
  }

  Pipeline pipeline_;
  typename Pipeline::Cursor cursor_;
  ptx::SharedAddress scales_;
  std::uint32_t left_offset_, warp_row_;
  typename Scales::Offsets scale_offsets_;
};

}  // namespace jitgemm::kernels
