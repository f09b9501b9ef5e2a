#include "ops/gemm/workspace.hpp"

#include "base/math.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/steps.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kWarpThreads;

std::int64_t packed_bytes(const Design& design, const Side& side, std::int64_t rows, std::int64_t depth,
                          std::int64_t matrices) {
  if (!side.packed) return 0;
  if (side.gathered_rows > 0) rows = side.gathered_rows;
  const bool row_major = side.form.layout == Layout::row_major;
  const std::int64_t pitch = packed_pitch((row_major ? depth : rows) * design.element_bytes);
  return round_up(matrices * (row_major ? rows : depth) * pitch,
                  static_cast<std::int64_t>(kWorkspaceAlignment));
}

}  // namespace

std::int64_t partial_sum_bytes(const Design& design, std::int64_t workers) {
  return 2 * workers * design.config.cluster_size() * design.warps_per_tile * kWarpThreads *
         design.thread_sums() * 4;
}

std::int64_t packed_pitch(std::int64_t line_bytes) {
  // The copy engine takes twice as long over a box whose lines straddle those of the cache. Short lines are
  // not worth the padding.
  return round_up(line_bytes,
                  line_bytes > 3 * kernels::kLineBytes ? kernels::kLineBytes : kernels::kChunkBytes);
}

WorkspaceLayout workspace_layout(const GemmProblem& problem, const Design& design) {
  const Extents extents = design.extents_of(problem);
  const auto right_bytes = [&](const Side& side) {
    return packed_bytes(design, side, extents.columns, extents.depth, extents.right_matrices);
  };
  WorkspaceLayout layout{};
  layout.left = group_table_bytes(problem, design);
  layout.right =
      layout.left + packed_bytes(design, design.left, extents.rows, extents.depth, extents.left_matrices);
  layout.second_right = layout.right + right_bytes(design.right);
  layout.partial_sums = layout.second_right + right_bytes(design.second_right);
  return layout;
}

}  // namespace jitgemm::ops::gemm
