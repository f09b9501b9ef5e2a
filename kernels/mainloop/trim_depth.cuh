// Where the depth is grouped, a group's first and last stage also hold some of its neighbours' depth.
#pragma once

#include "ptx/shared.cuh"
#include "scheduler/work.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Zeroes a tile's depth outside `begin` to `end`, in each of its slabs.
template <class Tile, int kThreads>
JITGEMM_DEVICE void clear_outside(ptx::SharedAddress tile, std::uint32_t thread, int begin, int end) {
  using Element = typename Tile::Element;
#pragma unroll 1
  for (std::uint32_t index = thread; index < Tile::kBytes / sizeof(Element); index += kThreads) {
    const std::uint32_t line = index / Tile::kLineElements, in_line = index % Tile::kLineElements;
    const int depth = Tile::kDepthIsContiguous ? in_line : line % Tile::kBoxLines;
    if (depth < begin || depth >= end)
      ptx::store_shared(tile + swizzled_byte(line, in_line * sizeof(Element)), Element{});
  }
}

/// Zeroes what is not the item's own in its stage number `block`, in both operands, since 0 * NaN is NaN.
/// Returns whether there was any, in which case the `kThreads` threads must meet before they multiply.
template <class LeftTile, class RightTile, int kThreads>
JITGEMM_DEVICE bool trim_depth(const WorkItem& item, std::uint32_t block, ptx::SharedAddress stage,
                               std::uint32_t thread) {
  const int passed = block * LeftTile::kSlabDepth;
  const int begin = item.depth_begin - passed, end = item.depth_end - passed;
  if (begin <= 0 && end >= LeftTile::kSlabDepth) return false;
  clear_outside<LeftTile, kThreads>(stage, thread, begin, end);
  clear_outside<RightTile, kThreads>(stage + LeftTile::kBytes, thread, begin, end);
  return true;
}

}  // namespace jitgemm::kernels
