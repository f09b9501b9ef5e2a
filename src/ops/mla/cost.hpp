// How a design would share out a problem, and how long that would take.
#pragma once

#include "ops/mla/design.hpp"

namespace jitgemm::ops::mla {

/// One kernel of kernels/mla/merge.cuh.
struct MergeShape {
  std::int32_t runs, pieces_at_once, shares_pieces;
};
/// For a sequence in a few pieces, in several, and in many.
inline constexpr std::array<MergeShape, 3> kMergeShapes{{{4, 2, 0}, {1, 8, 0}, {1, 8, 1}}};

struct Workload {
  kernels::KeySchedule schedule;
  /// None if no sequence can be cut.
  std::int64_t slots;
  /// Of the merge: its index in kMergeShapes, and its grid.
  std::size_t merge;
  std::int64_t merge_blocks_per_sequence, merge_blocks;
};

Workload share_out(const MlaProblem& problem, const Hardware& hardware, const Design& design);

/// Microseconds, if every sequence has the problem's length.
struct Estimate {
  double arithmetic, memory, ends, merge, total;
};

Estimate estimate(const MlaProblem& problem, const Hardware& hardware, const Design& design,
                  const Workload& work);

}  // namespace jitgemm::ops::mla
