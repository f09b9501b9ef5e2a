// Loads one operand's tiles with the copy engine.
#pragma once

#include "params/gemm.cuh"
#include "ptx/tma.cuh"
#include "tile/batch.cuh"
#include "tile/operand_tile.cuh"

namespace jitgemm::kernels {

/// `kSharingBlocks` blocks need the same tile. Each loads an equal part of every box's lines, for all of
/// them. The tile's rows come from `kSources` operands in equal parts.
template <class Tile, int kSharingBlocks, int kSources>
class TmaLoader {
 public:
  JITGEMM_DEVICE TmaLoader(const CUtensorMap* maps, const InputParams* inputs, bool streams,
                           std::uint32_t rank)
      : maps_(maps),
        inputs_(inputs),
        eviction_(streams ? ptx::Eviction::first : ptx::Eviction::normal),
        first_line_(rank % kSharingBlocks * kLinesPerBlock) {}

  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t row) {
#pragma unroll
    for (int source = 0; source < kSources; ++source)
      matrices_[source] = batch.offset(inputs_[source].steps.along);
    row_ = row;
  }

  JITGEMM_DEVICE void load(std::uint32_t block, ptx::SharedAddress tile, ptx::SharedAddress barrier) const {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) {
      const ptx::SharedAddress destination = tile + box * Part::kBoxBytes + first_line_ * kLineBytes;
      const CUtensorMap& map = maps_[source_of(box)];
      if constexpr (kSharingBlocks == 1) {
        ptx::tma_load(destination, map, origin_of(block, box), barrier, eviction_);
      } else {
        constexpr std::uint16_t kAllRanks = (1 << kSharingBlocks) - 1;
        ptx::tma_load_multicast(destination, map, origin_of(block, box), barrier, kAllRanks, eviction_);
      }
    }
  }

  JITGEMM_DEVICE void prefetch(std::uint32_t block) const {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) ptx::tma_prefetch(maps_[source_of(box)], origin_of(block, box));
  }

 private:
  /// What one source gives to one slab.
  using Part = OperandTile<typename Tile::Form, Tile::kRows / kSources, 1>;
  static_assert(Part::kBytes * kSources == Tile::kSlabBytes);
  static constexpr int kBoxesPerSlab = kSources * Part::kBoxesPerSlab;
  static constexpr int kBoxes = Tile::kSlabs * kBoxesPerSlab;
  static constexpr int kLinesPerBlock = Part::kBoxLines / kSharingBlocks;

  JITGEMM_DEVICE static constexpr int source_of(int box) { return box / Part::kBoxesPerSlab % kSources; }

  [[nodiscard]] JITGEMM_DEVICE ptx::BoxOrigin origin_of(std::uint32_t block, int box) const {
    const std::uint32_t depth = block * Tile::kDepth + box / kBoxesPerSlab * Tile::kSlabDepth;
    const std::uint32_t matrix = matrices_[source_of(box)];
    if constexpr (Tile::kDepthIsContiguous) return {depth, row_ + first_line_, matrix};
    return {row_ + box % Part::kBoxesPerSlab * Tile::kLineElements, depth + first_line_, matrix};
  }

  const CUtensorMap* maps_;
  const InputParams* inputs_;
  ptx::Eviction eviction_;
  std::uint32_t first_line_;
  std::uint32_t matrices_[kSources] = {}, row_ = 0;
};

}  // namespace jitgemm::kernels
