// A consumer warpgroup's main loop: multiplies stage after stage into its fragments.
#pragma once

#include "mainloop/wgmma_descriptor.cuh"
#include "ptx/wgmma.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// Adds straight into the sums, and keeps one stage's wgmmas running while it starts the next stage's.
struct DirectAccumulation {
  /// Which slab of each operand goes into one of a stage's products.
  JITGEMM_DEVICE static constexpr int products(int slabs) { return slabs; }
  JITGEMM_DEVICE static constexpr int left_slab(int product) { return product; }
  JITGEMM_DEVICE static constexpr int right_slab(int product) { return product; }
  static constexpr bool kPromotes = false;
};

/// For fp32 split into two tf32 parts: a stage holds a slab of high parts, then one of low parts. The product
/// of the two low parts is below fp32's precision and is left out. Tensor cores round toward zero as they
/// add, which over a long depth would undo the split, so each stage's sum is promoted: added to the total in
/// ordinary fp32.
struct SplitAccumulation {
  JITGEMM_DEVICE static constexpr int products(int /*slabs*/) { return 3; }
  JITGEMM_DEVICE static constexpr int left_slab(int product) { return product == 0 ? 1 : 0; }
  JITGEMM_DEVICE static constexpr int right_slab(int product) { return product == 1 ? 1 : 0; }
  static constexpr bool kPromotes = true;
};

template <class LeftTile, class RightTile, class Sums, class Accumulation, class Pipeline>
class WgmmaLoop {
 public:
  /// The warpgroup's rows of the tile start at `first_row`.
  JITGEMM_DEVICE WgmmaLoop(const Pipeline& pipeline, std::uint32_t first_row)
      : pipeline_(pipeline), left_offset_(first_row * kLineBytes) {}

  /// Passes over stages that another warpgroup consumes.
  JITGEMM_DEVICE void skip(std::uint32_t blocks) { cursor_.skip(blocks); }

  /// Adds the product over the next `blocks` stages to `sums`. Calls `all_started` once the last wgmma is
  /// under way.
  template <class Callback>
  JITGEMM_DEVICE void run(Sums& sums, std::uint32_t blocks, Callback all_started) {
    if constexpr (Accumulation::kPromotes) {
#pragma unroll 1
      for (std::uint32_t block = 0; block < blocks; ++block) {
        Sums stage_sums;
        const std::uint32_t stage = start_stage(stage_sums, false);
        finish(stage_sums);
        pipeline_.release(stage);
#pragma unroll
        for (int i = 0; i < Sums::kValues; ++i) sums[i] += stage_sums[i];
      }
      all_started();
    } else {
      std::uint32_t running = 0;
#pragma unroll 1
      for (std::uint32_t block = 0; block < blocks; ++block) {
        const std::uint32_t started = start_stage(sums, true);
        ptx::wgmma_wait<1>();
        if (block > 0) pipeline_.release(running);
        running = started;
      }
      all_started();
      finish(sums);
      if (blocks > 0) pipeline_.release(running);
    }
  }

 private:
  using Instruction = ptx::Wgmma<typename LeftTile::Element, typename RightTile::Element, Sums::kColumns>;

  /// Waits for the next stage, starts its wgmmas as one group, and returns its number.
  JITGEMM_DEVICE std::uint32_t start_stage(Sums& sums, bool accumulate) {
    const std::uint32_t stage = cursor_.stage;
    const WgmmaDescriptor<LeftTile> left(pipeline_.data(stage) + left_offset_);
    const WgmmaDescriptor<RightTile> right(pipeline_.data(stage) + LeftTile::kBytes);
    pipeline_.wait_until_full(cursor_);
    // A branch between the fence and the commit would make ptxas wait for each wgmma in turn.
    ptx::wgmma_fence();
#pragma unroll
    for (int product = 0; product < Accumulation::products(LeftTile::kSlabs); ++product) {
#pragma unroll
      for (int step = 0; step < kWgmmaStepsPerSlab; ++step) {
#pragma unroll
        for (int block = 0; block < Sums::kRowBlocks; ++block) {
          Instruction::template start<!LeftTile::kDepthIsContiguous, !RightTile::kDepthIsContiguous>(
              sums.values[block], left.at(block * kWgmmaRows, Accumulation::left_slab(product), step),
              right.at(0, Accumulation::right_slab(product), step), accumulate || product > 0 || step > 0);
        }
      }
    }
    ptx::wgmma_commit();
    cursor_.advance();
    return stage;
  }

  /// Waits for every wgmma, after which the sums may be read and the last stage refilled.
  JITGEMM_DEVICE static void finish(Sums& sums) {
    ptx::wgmma_wait<0>();
#pragma unroll
    for (auto& block : sums.values) {
#pragma unroll
      for (auto& sum : block) ptx::pin_register(sum);
    }
  }

  Pipeline pipeline_;
  typename Pipeline::Cursor cursor_;
  std::uint32_t left_offset_;
};

}  // namespace jitgemm::kernels
