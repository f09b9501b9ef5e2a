#include "ops/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "base/math.hpp"
#include "ops/gemm/estimate.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/workspace.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {

std::int64_t max_workers(const GemmProblem& problem, const Hardware& hardware, const Design& design) {
  const Config& config = design.config;
  // The GPU spreads blocks out before it doubles them up, so only a small grid keeps to max_sms.
  const int blocks_per_sm = problem.max_sms > 0 ? 1 : config.blocks_per_sm;
  if (!design.is_hopper()) return std::int64_t{hardware.sms} * blocks_per_sm * config.teams;
  // A cluster lies within one group of about 16 SMs, so larger ones leave some SMs of each group unused.
  const int size = config.cluster_size();
  const int usable =
      size <= 2 ? hardware.sms : std::max(size == 3 ? hardware.sms * 13 / 15 : hardware.sms * 10 / 11, size);
  return usable / size;
}

namespace {

double line_bytes(const Design& design, const Workload& work) {
  return static_cast<double>(work.depth_blocks + 1) * design.config.slabs * kernels::kLineBytes;
}

/// For tiles that are `down` by `across`. A wave should cover a square. But if a taller band's part of its
/// operand stays in L2, the other is read fewer times.
double best_band_height(const Hardware& hardware, const Design& design, const Workload& work, double down,
                        double across) {
  const double square = std::sqrt(static_cast<double>(work.workers) * across / down);
  return std::max({square, hardware.cacheable_bytes() / (down * line_bytes(design, work)), 1.0});
}

std::int64_t band_height(const Hardware& hardware, const Design& design, const Workload& work) {
  const Config& config = design.config;
  const double rows = config.tile_rows * config.cluster_rows;
  const double columns = config.tile_columns * config.cluster_columns;
  // Neighbouring SMs' requests for one line merge on their way to L2. If a cluster already shares right, its
  // neighbours should share left, by running along a row. That needs right to stay in L2 until the next row
  // wants it.
  const bool right_stays = work.tiles <= work.workers ||
                           static_cast<double>(work.column_tiles) * columns * line_bytes(design, work) <
                               hardware.cacheable_bytes();
  if (config.cluster_rows > 1 && right_stays) return 1;
  const double height = best_band_height(hardware, design, work, rows, columns);
  const auto bands =
      static_cast<std::int64_t>(std::max(static_cast<double>(work.row_tiles) / height + 0.7, 1.0));
  return ceil_div(work.row_tiles, bands);
}

/// A tile has one piece more if the workers' shares do not divide it, since it may then begin within one.
std::int64_t most_pieces(const Workload& work) {
  return ceil_div(work.depth_blocks, work.blocks_per_worker) +
         (work.depth_blocks % work.blocks_per_worker != 0 ? 1 : 0);
}

/// It is timed for the expected groups, and launched with the workers that the largest could keep busy.
std::optional<Prediction> predict_for_groups(const GemmProblem& problem, const Hardware& hardware,
                                             const Design& design, const Extents& extents, Workload work,
                                             const Calibration& calibration) {
  const Config& config = design.config;
  const std::int64_t feature_tiles = config.swapped ? work.row_tiles : work.column_tiles;
  const std::int64_t slots = most_slots(problem, design);
  if (slots > kMaxSize / feature_tiles) return std::nullopt;
  const int tokens = slot_tokens(design);
  const std::int64_t limit = max_workers(problem, hardware, design);
  work.tiles = std::llround(mean_steps(problem, tokens) * live_groups(problem)) * feature_tiles;
  work.workers = std::min(work.tiles, limit);
  const double features =
      config.tile_rows * config.tile_columns * config.cluster_size() / static_cast<double>(tokens);
  const auto height =
      static_cast<std::int64_t>(std::ceil(best_band_height(hardware, design, work, tokens, features)));
  work.band_height = std::min(work.row_tiles, config.swapped ? work.row_tiles : height);
  const Estimate time = estimate(problem, hardware, design, extents, work, calibration);
  work.workers = std::min(slots * feature_tiles, limit);
  work.band_height = height;
  return Prediction{work, time};
}

}  // namespace

std::optional<Prediction> predict(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                                  const Calibration& calibration) {
  const Config& config = design.config;
  const Extents extents = typical_extents(problem, design);
  Workload work{};
  work.row_tiles = ceil_div(extents.rows, config.tile_rows * config.cluster_rows);
  work.column_tiles = ceil_div(extents.columns, design.out_columns() * config.cluster_columns);
  work.depth_blocks = ceil_div(extents.depth, design.tile_depth());
  work.blocks_per_worker = 1;
  if (design.extents_of(problem).depth > kMaxSize ||
      work.row_tiles * work.column_tiles > kMaxSize / extents.batch)
    return std::nullopt;
  if (problem.groups_rows()) return predict_for_groups(problem, hardware, design, extents, work, calibration);
  work.tiles = work.row_tiles * work.column_tiles * extents.batch;
  const std::int64_t limit = max_workers(problem, hardware, design);
  if (config.cluster_splits > 1 && work.tiles > limit) return std::nullopt;

  work.workers = std::min(work.tiles, limit);
  work.band_height = band_height(hardware, design, work);
  Prediction best{work, estimate(problem, hardware, design, extents, work, calibration)};
  if (!config.shares_tiles || work.depth_blocks < 2) return best;

  constexpr std::int64_t kMaxPartialSumBytes = std::int64_t{33} << 20;
  constexpr std::int64_t kFewPieces = 4, kMostRounds = 3;
  // Sharing needs scratch memory, which costs the host time, and SMs that it keeps busy were lending their
  // power to the others. So it must promise more than a little.
  constexpr double kLeastGain = 0.04;
  const double worth_sharing = best.estimate.total * (1 - kLeastGain);
  const auto try_sharing = [&](std::int64_t shared_tiles, std::int64_t workers) {
    const std::int64_t blocks = shared_tiles * work.depth_blocks;
    if (blocks == 0 || blocks > kMaxSize / 2) return;
    work.shared_tiles = shared_tiles;
    work.blocks_per_worker = ceil_div(blocks, workers);
    work.workers = shared_tiles < work.tiles ? workers : ceil_div(blocks, work.blocks_per_worker);
    if (partial_sum_bytes(design, work.workers) > kMaxPartialSumBytes) return;
    const std::int64_t pieces = most_pieces(work);
    const bool has_rounds = pieces > kFewPieces && kernels::adds_in_rounds(design.thread_sums());
    for (work.rounds = 1; work.rounds <= (has_rounds ? kMostRounds : 1); ++work.rounds) {
      work.fan_in = 2;
      while (std::pow(work.fan_in, work.rounds) < static_cast<double>(pieces)) ++work.fan_in;
      const Estimate shared = estimate(problem, hardware, design, extents, work, calibration);
      if (shared.total < std::min(best.estimate.total, worth_sharing)) best = {work, shared};
    }
  };
  if (work.tiles > limit) {
    try_sharing(work.tiles % limit, limit);
    try_sharing(work.tiles % limit + limit, limit);
  } else {
    try_sharing(work.tiles, limit);
    for (std::int64_t splits = limit / work.tiles; splits > 1; splits /= 2)
      try_sharing(work.tiles, work.tiles * splits);
  }
  return best;
}

}  // namespace jitgemm::ops::gemm
