// What a scheduler hands to the loaders, the main loop and the epilogue.
#pragma once

#include "params/gemm.cuh"
#include "std/algorithm.cuh"
#include "tile/batch.cuh"

namespace jitgemm::kernels {

/// A size of the problem, which folds to a constant if it is compiled in.
template <int kCompiled>
JITGEMM_DEVICE std::uint32_t size_of(std::uint32_t at_run_time) {
  return kCompiled == kAtRunTime ? at_run_time : static_cast<std::uint32_t>(kCompiled);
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
};

}  // namespace jitgemm::kernels
