// What the host can say about groups, whose sizes only the device knows.
#pragma once

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// The tokens of one slot of the group table: a whole cluster's.
int slot_tokens(const Design& design);

/// The most slots that the table can need, whatever the groups turn out to be.
std::int64_t most_slots(const GemmProblem& problem, const Design& design);

/// The bytes of the workspace that hold the table, which are none for a problem without groups.
std::int64_t group_table_bytes(const GemmProblem& problem, const Design& design);

/// How many groups are expected to have any tokens, which with few tokens for many experts is not all.
std::int32_t live_groups(const GemmProblem& problem);

/// The extents of a batch of equal groups of the expected size. Without groups they are the problem's.
Extents typical_extents(const GemmProblem& problem, const Design& design);

/// The mean number of pieces of `step` tokens that cover a group. Sizes scatter around the expected one, so a
/// tile that it would just fill is not counted as a perfect fit.
double mean_steps(const GemmProblem& problem, int step);

/// The part of a worker's wgmmas that it skips, because whole blocks of rows lie past a group's end. In a
/// cluster that is what its first block skips.
double skipped_part(const GemmProblem& problem, const Design& design);

}  // namespace jitgemm::ops::gemm
