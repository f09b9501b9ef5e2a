// The one argument of every GEMM kernel, shared by host and device.
//
// Kernels compute out[rows, columns] = left[rows, depth] * right[columns, depth]^T. Usually left is A and
// right is B^T. To swap them the host exchanges the two, and transposes the output and the epilogue's
// operands.
#pragma once

#include "params/experts.cuh"
#include "params/groups.cuh"
#include "params/tensor_map.cuh"
#include "params/view.cuh"

namespace jitgemm::kernels {

/// Stands for a size that is not compiled into the kernel.
constexpr int kAtRunTime = -1;

/// How blocks that share a tile's depth add up their parts.
enum class Reduction : std::uint8_t { none, cluster, workspace };

/// How results reach the output. Scattered ones are added to the rows that GemmParams::row_tokens names.
enum class Delivery : std::uint8_t { store, add, scatter };

/// How far a tensor map's third coordinate moves for a step along each batch axis.
struct MapSteps {
  std::uint32_t along[kMaxBatchAxes];
};

/// The order of the tiles, and who works on which. A tile here is a whole cluster's, and a worker is whatever
/// computes one at a time: a cluster, a block, or a team of warps.
struct Schedule {
  std::uint32_t workers;
  std::uint32_t tiles;
  std::uint32_t column_tiles;
  Divisor tiles_per_matrix;

  /// Tiles run down the short side of a band of rows, so that a wave of them covers a patch that is nearly
  /// square and its operands stay in L2. The last band may be lower than the rest.
  Divisor tiles_per_band, band_height, last_band_height;
  std::uint32_t last_band;

  /// The first `shared_tiles` are not dealt out whole. Their depth blocks form one sequence, of which each
  /// worker takes the next `blocks_per_worker`. That is split-K if tiles are few, and stream-K if they are
  /// many.
  std::uint32_t shared_tiles;
  Divisor blocks_per_worker, blocks_per_tile;
  Divisor fan_in;  ///< The most pieces of a shared tile that one warp adds up.
};

/// A number that is read from `address`, unless that is null.
struct Factor {
  const float* address;
  float value;
};

/// Left, or a right.
struct InputParams {
  View view;
  Span span;
  MapSteps steps;
  /// What the copy engine brings into a stage, unless the tile stops at an edge.
  std::uint32_t stage_bytes;
  View scales;  ///< Its block scales, with a row for each block of rows and a column for each of the depth.
};

/// They change no result.
struct CacheHints {
  /// The stages of each operand that are brought into L2 while the previous kernel ends.
  std::uint32_t early_left_stages, early_right_stages;
  /// Whether a matrix is of no further use to L2, so that it need not displace the others.
  bool left_streams, right_streams, out_streams;
};

/// A dual GEMM has two rights. Each fills half of a tile's columns, so that a thread holds both of the sums
/// that make an element of the output.
constexpr int kMaxProducts = 2;

/// The copy engine is slower over a box that reaches past its operand's last row than over a whole one, and
/// such rows only make results that are dropped. So the last box has a tensor map of its own, for just the
/// rows that are left. That needs boxes at fixed rows, and a right's second map, which a dual GEMM uses up.
JITGEMM_HOST_DEVICE constexpr bool stops_at_edge(bool depth_is_contiguous, int sources, bool is_grouped) {
  return depth_is_contiguous && sources == 1 && !is_grouped;
}
constexpr int kEdgeMap = 1;

struct GemmParams {
  CUtensorMap left_maps[2], right_maps[2], out_map;
  MapSteps out_steps;
  Schedule schedule;
  std::uint32_t rows, columns, depth;
  BatchShape batch;
  CacheHints hints;

  InputParams left, rights[kMaxProducts];
  View out, out_scales;
  float scale_floor;

  GroupTable* group_table;
  GroupVector group_ids;
  const std::int32_t* row_tokens;
  ExpertChoice expert_choice;

  void* partial_sums;       ///< Two tiles for each block or team, under Reduction::workspace.
  std::uint32_t* counters;  ///< One for each of their warps.
};

/// What the epilogue's formula reads or writes, beside the sums and the output.
union FormulaOperand {
  View view;
  Factor factor;
};

/// A launch copies the whole argument, so it has only as many operands as the kernel's formula.
template <int kOperands>
struct GemmArgument {
  GemmParams params;
  FormulaOperand operands[kOperands > 0 ? kOperands : 1];
};

}  // namespace jitgemm::kernels
