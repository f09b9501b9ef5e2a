// What a scheduler hands to the loaders, the main loop and the epilogue.
#pragma once

#include "params/gemm.cuh"
#include "ptx/global.cuh"
#include "std/algorithm.cuh"
#include "tile/batch.cuh"

namespace jitgemm::kernels {

/// A size of the problem, which folds to a constant if it is compiled in.
template <int kCompiled>
JITGEMM_DEVICE std::uint32_t size_of(std::uint32_t at_run_time) {
  return kCompiled == kAtRunTime ? at_run_time : static_cast<std::uint32_t>(kCompiled);
}

/// How much exists of a tile's side that starts at `first`.
template <int kCompiled, int kTile>
JITGEMM_DEVICE int live_extent(std::uint32_t size, std::uint32_t first) {
  const auto remaining = static_cast<int>(size_of<kCompiled>(size) - first);
  // Saying "all or nothing" lets the compiler drop the epilogue's predicates.
  if constexpr (kCompiled != kAtRunTime && kCompiled % kTile == 0) return remaining > 0 ? kTile : 0;
  return std::min(remaining, kTile);
}

/// The blocks of a cluster take neighbouring tiles, or under Reduction::cluster the parts of one tile's
/// depth.
template <class Config>
constexpr int kClusterSizeOf = Config::kClusterRows* Config::kClusterColumns* Config::kClusterSplits;

template <class Config>
JITGEMM_DEVICE std::uint32_t depth_blocks_of(const GemmParams& params) {
  return (size_of<Config::kDepth>(params.depth) + Config::kTileDepth - 1) / Config::kTileDepth;
}

/// A rectangle of the output, and how much of it exists. Either count may be zero or negative.
struct Place {
  BatchIndex batch;
  std::uint32_t row, column;
  int live_rows, live_columns;

  [[nodiscard]] JITGEMM_DEVICE bool is_live() const { return live_rows > 0 && live_columns > 0; }

  /// What is left from a row and a column further on.
  [[nodiscard]] JITGEMM_DEVICE Place from(std::uint32_t rows_on, std::uint32_t columns_on) const {
    return {batch, row + rows_on, column + columns_on, live_rows - static_cast<int>(rows_on),
            live_columns - static_cast<int>(columns_on)};
  }
};

/// One block's tile, or a part of its depth.
struct WorkItem {
  Place place;
  std::uint32_t first_block, blocks;  ///< Along the depth, in stages.
  /// Under Reduction::workspace, `pieces` workers in a row share the tile, from `first_worker` on.
  std::uint32_t first_worker, pieces;
  /// Where tokens are grouped: how many of the tile's come before the padding at the end of its group.
  int used_tokens;
  /// Where the depth is grouped: the group's part of it, counted from the start of the first block.
  int depth_begin, depth_end;
};

JITGEMM_DEVICE Band read_band(const GroupTable* table, std::uint32_t slot) {
  const auto* halves = reinterpret_cast<const Words<4>*>(table->bands() + slot);
  return std::bit_cast<Band>(Packet<Words<4>, 2>{{ptx::load_global(halves), ptx::load_global(halves + 1)}});
}

}  // namespace jitgemm::kernels
