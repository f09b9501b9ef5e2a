// A warpgroup of the Hopper kernel that sums weighted values, for half of the output's columns.
#pragma once

#include "mainloop/wgmma_descriptor.cuh"
#include "mla/ring.cuh"
#include "mla/softmax.cuh"
#include "ptx/mma.cuh"
#include "ptx/wgmma.cuh"

namespace jitgemm::kernels {

template <class Config>
class ValueSummer {
 public:
  using Ring = AttentionRing<Config>;

  /// `side` counts these warpgroups.
  JITGEMM_DEVICE ValueSummer(const MlaParams& params, Ring ring, std::uint32_t side)
      : params_(params), ring_(ring), side_(side) {}

  JITGEMM_DEVICE void run() {
#pragma unroll 1
    for (std::uint32_t blocks; (blocks = ring_.wait_for_piece()) != StageHeader::kEnd;
         ring_.cursor.advance()) {
      Sums sums{};
      ring_.wait_for_scores(side_);
#pragma unroll 1
      for (; blocks > 0; --blocks) {
        release();
        ring_.cursor.advance();
        if (side_ == 0) ring_.wait_for_front();
        ring_.wait_for_rest();
        if constexpr (kIsFp8) {
          add_fp8_block(sums, blocks % 2);
        } else {
          add_block(sums);
        }
      }
      ring_.wait_for_softmax();
      store(sums);
    }
    release();
  }

 private:
  using Element = typename Config::Element;
  using Shared = HopperAttentionLayout;
  static constexpr bool kIsFp8 = sizeof(Element) == 1;
  static constexpr int kColumns = Config::kLatent / kValueWarpgroups;
  static constexpr int kSteps = Shared::kKeys * sizeof(Element) / kWgmmaDepthBytes;
  /// The columns are cut into strips of one wgmma each.
  static constexpr int kWidth = Config::kStripColumns, kStrips = kColumns / kWidth;
  using Strip = Fragment<float, 1, kWidth, kWgmmaRows>;
  using Instruction = ptx::Wgmma<Element, Element, kWidth>;
  using AlongKeys = OperandTile<Form<Element, Layout::row_major, true>, kWgmmaRows, 1>;
  using AlongFeatures = OperandTile<Form<Element, Layout::column_major, true>, kColumns, 1>;

  struct Sums {
    Strip strips[kStrips];
  };

  JITGEMM_DEVICE void release() const {
    ptx::sync_warp();
    if (Ring::kFrontSlabs > 0 && side_ == 0) ring_.fronts.release(ring_.cursor.stage);
    ring_.stages.release(ring_.cursor.stage);
  }

  JITGEMM_DEVICE static void pin(Strip& strip) {
#pragma unroll
    for (int i = 0; i < Strip::kValues; ++i) ptx::pin_register(strip[i]);
  }

  JITGEMM_DEVICE void add_block(Sums& sums) const {
    ring_.wait_for_scores(side_);
    const auto rescaling = ptx::load_shared<RowPair>(ring_.row_note(Shared::kRescaling));
    if (rescaling.values[0] != 1 || rescaling.values[1] != 1) {
#pragma unroll
      for (Strip& strip : sums.strips) {
#pragma unroll
        for (int i = 0; i < Strip::kValues; ++i) strip[i] *= rescaling.values[i / 2 % 2];
      }
    }
    ptx::sync_warp();
    const WgmmaDescriptor<AlongKeys> weights(ring_.weights());
    const WgmmaDescriptor<AlongFeatures> values(ring_.data() + side_ * AlongFeatures::kBytes);
    ptx::wgmma_fence();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        Instruction::template start<false, true>(sums.strips[strip].values[0], weights.at(0, 0, step),
                                                 values.at(strip * kWidth, 0, step), true);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<0>();
#pragma unroll
    for (Strip& strip : sums.strips) pin(strip);
  }

  /// wgmma cannot transpose 8-bit operands, so each feature of the values becomes a line of keys first. A
  /// block fills half a line. Blocks alternate between the halves, so no warp overwrites what another still
  /// reads.
  JITGEMM_DEVICE void transpose_values(ptx::SharedAddress lines, std::uint32_t half) const {
    // Loading transposes pairs of bytes, so a word has two keys of two features. Two such words make one for
    // each feature. Half the lanes take the odd feature first, which spreads the stores over all banks.
    constexpr std::uint32_t kEven = 0x6420, kOdd = 0x7531;
    const std::uint32_t lane = lane_index(), warp = ptx::thread_index() / kWarpThreads % kWarpgroupWarps;
    const std::uint32_t first = lane < 16 ? kEven : kOdd, second = first ^ kEven ^ kOdd;
    const std::uint32_t line = lane % 8 * 2 + (lane / 8 + lane / 4) % 2;
#pragma unroll
    for (int turn = 0; turn < kColumns / kChunkBytes; turn += kWarpgroupWarps) {
      const std::uint32_t own_chunk = turn + warp, chunk = side_ * kColumns / kChunkBytes + own_chunk;
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        const auto [w] =
            ptx::load_matrices<true>(ring_.data() + chunk / kLineChunks * Shared::kSlabBytes +
                                     swizzled_offset(step * kWarpThreads + lane, chunk % kLineChunks));
        ptx::store_matrices(
            lines + swizzled_offset(own_chunk * kChunkBytes + line, (half * kSteps + step) * 2 + lane / 16),
            {{ptx::permute_bytes(w[0], w[1], first), ptx::permute_bytes(w[0], w[1], second),
              ptx::permute_bytes(w[2], w[3], first), ptx::permute_bytes(w[2], w[3], second)}});
      }
    }
    ptx::fence_for_async_proxy();
    ptx::barrier_sync(Ring::kTransposedValuesReady + side_, kWarpgroupThreads);
  }

  /// Tensor cores add fp8 products with too few bits for a long sequence. So each block starts from zero, and
  /// joins the sums in the instruction that rescales them.
  JITGEMM_DEVICE void add_fp8_block(Sums& sums, std::uint32_t half) const {
    const ptx::SharedAddress lines =
        ring_.shared() + Ring::kLayout.transposed + side_ * kColumns * kLineBytes;
    transpose_values(lines, half);
    ring_.wait_for_scores(side_);
    const auto rescaling = ptx::load_shared<RowPair>(ring_.row_note(Shared::kRescaling));
    const WgmmaDescriptor<AlongKeys> weights(ring_.weights()), values(lines + half * Shared::kKeys);
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      Strip block;
      ptx::wgmma_fence();
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        Instruction::template start<false, false>(block.values[0], weights.at(0, 0, step),
                                                  values.at(strip * kWidth, 0, step), step > 0);
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<0>();
      pin(block);
#pragma unroll
      for (int i = 0; i < Strip::kValues; ++i)
        sums.strips[strip][i] =
            ptx::multiply_add(sums.strips[strip][i], rescaling.values[i / 2 % 2], block[i]);
    }
  }

  JITGEMM_DEVICE void store(Sums& sums) const {
    constexpr int kStripQuads = kWidth / kQuadColumns;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      // The notes are read for each half, since the sums leave no registers to keep them in.
      const StageHeader::Owner owner = ring_.owner();
      const auto factor =
          ptx::load_shared<float>(ring_.row_note(Shared::kNormalizing) + half * sizeof(float));
      if (half == 1) release();
      const Row<Config> row =
          RowTiles<Config>::row(owner.sequence, owner.tile, row_in_warpgroup() + half * kCellSize);
      store_row<kColumns / kQuadColumns, kQuadColumns>(
          params_.output, row, owner.slot, side_ * kColumns, factor, [&](int quad, int i) {
            return sums.strips[quad / kStripQuads].at(half, quad % kStripQuads * 2 + i / 2, i % 2);
          });
    }
  }

  const MlaParams& params_;
  Ring ring_;
  std::uint32_t side_;
};

}  // namespace jitgemm::kernels
