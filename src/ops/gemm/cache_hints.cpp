#include "ops/gemm/cache_hints.hpp"

#include <algorithm>

#include "ops/gemm/groups.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// A prefetch holds up the real loads behind it, so it asks only for what can arrive while the wait lasts,
/// and for a single stage if other blocks ask for the same lines.
int early_stages(const GemmProblem& problem, const Design& design, const Side& side, bool streams) {
  constexpr int kBytes = 32 << 10;
  const bool is_weights = (&side == &design.left) == design.config.swapped;
  const int fitting = std::max(kBytes / (design.config.slabs * side.slab_bytes), 1);
  if (side.packed) return 0;
  if (!design.is_hopper()) return 1;
  if (problem.is_grouped) return is_weights ? fitting : 0;
  if (problem.routing.picks_experts) return is_weights && problem.routing.has_settled_choice ? fitting : 0;
  if (is_weights && problem.constant_weights && design.can_load_weights_early(problem)) return 0;
  // One matrix of activations is small, or else comes from the previous kernel and is in L2 already.
  return streams ? fitting : is_weights || problem.batch > 1 ? 1 : 0;
}

}  // namespace

kernels::CacheHints cache_hints(const GemmProblem& problem, const Hardware& hardware, const Design& design) {
  // Where a problem is bound by memory, the large operand's lines are dead as soon as they have been read.
  constexpr std::int64_t kFewRows = 256;
  const auto [rows, columns, depth, batch, left_matrices, right_matrices] = typical_extents(problem, design);
  kernels::CacheHints hints{};
  hints.left_streams = columns <= kFewRows && rows >= columns && left_matrices == batch;
  hints.right_streams = rows <= kFewRows && columns >= rows && right_matrices == batch;
  // The next kernel would find little of such an output in L2 anyway.
  hints.out_streams = static_cast<double>(rows * columns) * static_cast<double>(batch) * design.out_bytes >
                      2 * hardware.l2_bytes;
  if (problem.dependent_launch && hardware.has_dependent_launch()) {
    hints.early_left_stages = early_stages(problem, design, design.left, hints.left_streams);
    hints.early_right_stages = early_stages(problem, design, design.right, hints.right_streams);
  }
  return hints;
}

}  // namespace jitgemm::ops::gemm
