// Loads one operand's tiles with the copy engine.
#pragma once

#include "params/gemm.cuh"
#include "ptx/tma.cuh"
#include "tile/batch.cuh"
#include "tile/operand_tile.cuh"

namespace jitgemm::kernels {

/// `kSharingBlocks` blocks need the same tile. Each loads an equal part of every box's lines, for all of
/// them.
template <class Tile, int kSharingBlocks>
class TmaLoader {
 public:
  JITGEMM_DEVICE TmaLoader(const CUtensorMap& map, const MapSteps& steps, bool streams, std::uint32_t rank)
      : map_(map),
        steps_(steps),
        eviction_(streams ? ptx::Eviction::first : ptx::Eviction::normal),
        first_line_(rank % kSharingBlocks * kLinesPerBlock) {}

  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t row) {
    matrix_ = batch.offset(steps_.along);
    row_ = row;
  }

  JITGEMM_DEVICE void load(std::uint32_t block, ptx::SharedAddress tile, ptx::SharedAddress barrier) const {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) {
      const ptx::SharedAddress destination = tile + box * Tile::kBoxBytes + first_line_ * kLineBytes;
      if constexpr (kSharingBlocks == 1) {
        ptx::tma_load(destination, map_, origin_of(block, box), barrier, eviction_);
      } else {
        constexpr std::uint16_t kAllRanks = (1 << kSharingBlocks) - 1;
        ptx::tma_load_multicast(destination, map_, origin_of(block, box), barrier, kAllRanks, eviction_);
      }
    }
  }

  JITGEMM_DEVICE void prefetch(std::uint32_t block) const {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) ptx::tma_prefetch(map_, origin_of(block, box));
  }

 private:
  static constexpr int kBoxes = Tile::kSlabs * Tile::kBoxesPerSlab;
  static constexpr int kLinesPerBlock = Tile::kBoxLines / kSharingBlocks;

  [[nodiscard]] JITGEMM_DEVICE ptx::BoxOrigin origin_of(std::uint32_t block, int box) const {
    const std::uint32_t depth = block * Tile::kDepth + box / Tile::kBoxesPerSlab * Tile::kSlabDepth;
    if constexpr (Tile::kDepthIsContiguous) return {depth, row_ + first_line_, matrix_};
    return {row_ + box % Tile::kBoxesPerSlab * Tile::kLineElements, depth + first_line_, matrix_};
  }

  const CUtensorMap& map_;
  const MapSteps& steps_;
  ptx::Eviction eviction_;
  std::uint32_t first_line_;
  std::uint32_t matrix_ = 0, row_ = 0;
};

}  // namespace jitgemm::kernels
