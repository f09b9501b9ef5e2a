#include "ops/gemm/groups.hpp"

#include <algorithm>
#include <cmath>

#include "base/math.hpp"
#include "ops/steps.hpp"
#include "params/geometry.cuh"
#include "params/groups.cuh"

namespace jitgemm::ops::gemm {
namespace {

/// The mean of `measure(tokens)` over the sizes that a group is likely to have.
template <class Measure>
double mean_over_sizes(const GemmProblem& problem, const Measure& measure) {
  constexpr int kSamples = 9;
  constexpr double kSpread = 0.25;
  // Tokens that are routed at random scatter by the root of their number.
  const double spread =
      problem.routing.has_table ? std::clamp(std::sqrt(3.0 / problem.expected_rows), kSpread, 0.9) : kSpread;
  double sum = 0;
  for (int i = 0; i < kSamples; ++i) {
    const double tokens = problem.expected_rows * (1 + spread * (2.0 * i / (kSamples - 1) - 1));
    sum += measure(std::min<double>(tokens, problem.m));
  }
  return sum / kSamples;
}

}  // namespace

int slot_tokens(const Design& design) {
  const Config& config = design.config;
  return config.swapped ? config.tile_columns * config.cluster_columns
                        : config.tile_rows * config.cluster_rows;
}

std::int64_t most_slots(const GemmProblem& problem, const Design& design) {
  const std::int64_t tokens = problem.m;
  const int step = slot_tokens(design);
  // Each range of tokens may end in a slot that is not full.
  switch (problem.grouping) {
    case Grouping::ids: return tokens / step + ceil_div(tokens, problem.alignment);
    case Grouping::offsets: return tokens / step + problem.batch;
    case Grouping::counts: return ceil_div(tokens, step) * problem.batch;
    default: return problem.batch;
  }
}

std::int64_t group_table_bytes(const GemmProblem& problem, const Design& design) {
  if (!problem.is_grouped) return 0;
  return static_cast<std::int64_t>(
      round_up(sizeof(kernels::GroupTable) + most_slots(problem, design) * sizeof(kernels::Band),
               kWorkspaceAlignment));
}

std::int32_t live_groups(const GemmProblem& problem) {
  if (!problem.routing.has_table) return problem.batch;
  const double empty_part = std::exp(-static_cast<double>(problem.m) / problem.batch);
  return std::clamp(static_cast<std::int32_t>(std::ceil(problem.batch * (1 - empty_part))), 1, problem.batch);
}

Extents typical_extents(const GemmProblem& problem, const Design& design) {
  if (!problem.is_grouped && !problem.routing.picks_experts) return design.extents_of(problem);
  GemmProblem typical;
  // Sizes need no custom text, and copying that would write to a count that threads share.
  static_cast<GemmKey&>(typical) = static_cast<const GemmKey&>(problem);
  if (problem.routing.picks_experts) {
    typical.b_batch = problem.batch;
    return design.extents_of(typical);
  }
  typical.batch = typical.b_batch = live_groups(problem);
  std::int32_t& grouped = problem.groups_depth() ? typical.k : typical.m;
  grouped = std::min(grouped, problem.expected_rows);
  typical.a_batch = typical.batch;
  return design.extents_of(typical);
}

double mean_steps(const GemmProblem& problem, int step) {
  return mean_over_sizes(problem, [&](double tokens) { return std::ceil(tokens / step); });
}

double skipped_part(const GemmProblem& problem, const Design& design) {
  if (!design.is_hopper() || design.config.swapped) return 0;
  const int step = slot_tokens(design);
  const double blocks = ceil_div<int>(design.config.tile_rows, kernels::kWgmmaRows);
  const double skipped = mean_over_sizes(problem, [&](double tokens) {
    const double in_last_slot = tokens - (std::ceil(tokens / step) - 1) * step;
    return std::max(1 - std::ceil(in_last_slot / kernels::kWgmmaRows) / blocks, 0.0);
  });
  return skipped / mean_steps(problem, step);
}

}  // namespace jitgemm::ops::gemm
