#pragma once

#include "ptx/shared.cuh"
#include "tile/operand_tile.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Addresses in an OperandTile, counted from one lane's own element.
template <class Tile>
class TileReader {
 public:
  JITGEMM_DEVICE TileReader(ptx::SharedAddress tile, std::uint32_t row, std::uint32_t depth)
      : origin_(tile + offset_of(row, depth)) {}

  /// That many rows and steps of depth further on. Neither may share a set bit with the lane's own position.
  /// The swizzle is then linear, so each address costs one of at most eight XORs and an immediate offset.
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress at(int rows, int depth) const {
    const std::uint32_t offset = offset_of(rows, depth);
    return (origin_ ^ (offset % kLineBytes)) + offset / kLineBytes * kLineBytes;
  }

  template <class T>
  [[nodiscard]] JITGEMM_DEVICE T load(int rows, int depth) const {
    return ptx::load_shared<T>(at(rows, depth));
  }

  /// Four steps of depth of one row.
  [[nodiscard]] JITGEMM_DEVICE Packet<typename Tile::Element, 4> load_four(int rows, int depth) const {
    using Four = Packet<typename Tile::Element, 4>;
    if constexpr (Tile::kDepthIsContiguous) {
      return load<Four>(rows, depth);
    } else {
      Four four;
#pragma unroll
      for (int i = 0; i < 4; ++i) four.values[i] = load<typename Tile::Element>(rows, depth + i);
      return four;
    }
  }

 private:
  JITGEMM_DEVICE static constexpr std::uint32_t offset_of(std::uint32_t row, std::uint32_t depth) {
    const std::uint32_t slab = depth / Tile::kSlabDepth * Tile::kSlabBytes;
    const std::uint32_t in_slab = depth % Tile::kSlabDepth;
    const std::uint32_t line =
        Tile::kDepthIsContiguous ? row : row / Tile::kLineElements * Tile::kBoxLines + in_slab;
    const std::uint32_t byte =
        (Tile::kDepthIsContiguous ? in_slab : row % Tile::kLineElements) * sizeof(typename Tile::Element);
    return slab + swizzled_byte(line, byte);
  }

  ptx::SharedAddress origin_;
};

}  // namespace jitgemm::kernels
