#pragma once

#include "ptx/shared.cuh"
#include "tile/operand_tile.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Every wgmma consumes this much of the depth, whatever the type.
constexpr int kWgmmaDepthBytes = 32;
constexpr int kWgmmaStepsPerSlab = kLineBytes / kWgmmaDepthBytes;

/// Tells wgmma where an OperandTile is and how it is laid out. Addresses and offsets count 16 bytes.
template <class Tile>
class WgmmaDescriptor {
 public:
  JITGEMM_DEVICE explicit WgmmaDescriptor(ptx::SharedAddress tile)
      : low_(((tile & kAddressMask) / kChunkBytes) | (kLeadingOffset << 16)) {}

  /// For the rows from `row` on, a multiple of 8 or of a box, and one step of one slab's depth.
  [[nodiscard]] JITGEMM_DEVICE std::uint64_t at(int row, int slab, int step) const {
    constexpr int kStepBytes =
        Tile::kDepthIsContiguous ? kWgmmaDepthBytes : Tile::kBoxBytes / kWgmmaStepsPerSlab;
    const int offset = slab * Tile::kSlabBytes + row * kLineBytes + step * kStepBytes;
    return (std::uint64_t{kHigh} << 32) | (low_ + offset / kChunkBytes);
  }

 private:
  static constexpr std::uint32_t kAddressMask = 0x3FFFF;
  /// From one box to the next along the rows. It is ignored where a slab is one box.
  static constexpr std::uint32_t kLeadingOffset =
      Tile::kDepthIsContiguous ? 1 : Tile::kBoxBytes / kChunkBytes;
  /// From one group of eight lines to the next.
  static constexpr std::uint32_t kStrideOffset = kSwizzleLines * kLineBytes / kChunkBytes;
  static constexpr std::uint32_t kSwizzle128 = 1U << 30;
  static constexpr std::uint32_t kHigh = kSwizzle128 | kStrideOffset;

  std::uint32_t low_;
};

}  // namespace jitgemm::kernels
