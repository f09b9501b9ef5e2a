#include "ops/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "base/math.hpp"
#include "ops/steps.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kLineBytes, kernels::kWarpThreads, kernels::kWgmmaRows;

double soft_max(double a, double b) { return std::sqrt(std::sqrt(a * a * a * a + b * b * b * b)); }

Estimate estimate(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                  const Extents& extents, const Workload& work) {
  const Config& config = design.config;
  const double whole = static_cast<double>(ceil_div(work.tiles - work.shared_tiles, work.workers));
  const double shared = work.shared_tiles > 0 ? static_cast<double>(work.blocks_per_worker) : 0;
  const double blocks =
      whole * static_cast<double>(ceil_div(work.depth_blocks, config.cluster_splits)) + shared;
  const double rows = design.is_hopper() ? round_up(config.tile_rows, kWgmmaRows) : config.tile_rows;
  const double per_sm = static_cast<double>(ceil_div(work.workers * config.cluster_size(), hardware.sms));
  const double rate = config.engine == Engine::simt ? hardware.simt_flops * 0.7
                                                    : hardware.tensor_flops * 2 / design.element_bytes;
  double clocks = 2 * rows * config.tile_columns * design.tile_depth() / rate;
  if (design.is_hopper())
    clocks = std::max(clocks, rows / 64 * (16 + config.tile_columns / 4.0) * 4 * config.slabs +
                                  0.5 * design.stage_bytes / 128);
  clocks = std::max(clocks, 120.0);
  Estimate e;
  e.arithmetic = per_sm * blocks * clocks / hardware.clock_mhz;
  const double fetched = config.slabs * (design.left.slab_bytes * (config.cluster_columns > 1 ? 0.7 : 1) +
                                         design.right.slab_bytes * (config.cluster_rows > 1 ? 0.7 : 1));
  e.loading = per_sm * blocks * fetched / 64 / hardware.clock_mhz;
  const double out_bytes = static_cast<double>(size_of(problem.out.dtype));
  const double depth_bytes = static_cast<double>(extents.depth) * design.element_bytes;
  const double left_bytes = depth_bytes * extents.rows * extents.left_matrices;
  const double right_bytes = depth_bytes * extents.columns * extents.right_matrices;
  e.memory = (left_bytes + right_bytes + out_bytes * extents.rows * extents.columns * extents.batch) /
             hardware.memory_bytes_per_us;
  const double tile_bytes =
      static_cast<double>(std::min<std::int64_t>(config.tile_rows, extents.rows)) * config.tile_columns;
  const double one =
      (200 + tile_bytes * out_bytes / (design.stores_with_tma() ? 48 : 12)) / hardware.clock_mhz;
  e.epilogue =
      config.teams > 1 ? std::max(one, one * whole / 2 - e.arithmetic / 2) : one * (whole + (shared > 0));
  if (config.cluster_splits > 1) e.reduction = 0.7 + tile_bytes * 4 / 40 / hardware.clock_mhz;
  if (shared > 0)
    e.reduction =
        1.5 + (1 + std::ceil(work.depth_blocks / shared)) * tile_bytes * 4 / 40 / hardware.clock_mhz;
  if (design.left.packed || design.right.packed)
    e.packing = 2 + 2 * (left_bytes * design.left.packed + right_bytes * design.right.packed) /
                        hardware.memory_bytes_per_us;
  e.launch = 1.5;
  e.total = soft_max(soft_max(e.arithmetic, e.loading * 0.8), e.memory) + e.epilogue + e.reduction +
            e.packing + e.launch;
  return e;
}

}  // namespace

std::int64_t max_workers(const Hardware& hardware, const Design& design) {
  const Config& config = design.config;
  if (!design.is_hopper()) return std::int64_t{hardware.sms} * config.blocks_per_sm * config.teams;
  // A cluster lies within one group of about 16 SMs, so larger ones leave some SMs of each group unused.
  const int size = config.cluster_size();
  const int usable = size <= 2 ? hardware.sms : std::max(hardware.sms * 10 / 11, size);
  return usable / size;
}

std::int64_t partial_sum_bytes(const Design& design, std::int64_t workers) {
  return 2 * workers * design.config.cluster_size() * design.warps_per_tile * kWarpThreads *
         design.thread_sums() * 4;
}

std::int64_t packed_bytes(const Design& design, const Side& side, std::int64_t rows, std::int64_t depth,
                          std::int64_t matrices) {
  if (!side.packed) return 0;
  const bool row_major = side.form.layout == Layout::row_major;
  const std::int64_t pitch =
      round_up((row_major ? depth : rows) * design.element_bytes, kernels::kChunkBytes);
  return round_up(matrices * (row_major ? rows : depth) * pitch,
                  static_cast<std::int64_t>(kWorkspaceAlignment));
}

std::int64_t band_height(const Design& design, const Workload& workload) {
  const Config& config = design.config;
  if (config.x_band > 0) return std::min<std::int64_t>(config.x_band, workload.row_tiles);  // EXPERIMENT
  const double aspect = static_cast<double>(config.tile_columns * config.cluster_columns) /
                        (config.tile_rows * config.cluster_rows);
  const double square = std::sqrt(static_cast<double>(workload.workers) * aspect);
  const auto bands =
      std::max<std::int64_t>(std::llround(static_cast<double>(workload.row_tiles) / square), 1);
  return ceil_div(workload.row_tiles, bands);
}

std::optional<Prediction> predict(const GemmProblem& problem, const Hardware& hardware,
                                  const Design& design) {
  const Config& config = design.config;
  const Extents extents = design.extents_of(problem);
  Workload work{};
  work.row_tiles = ceil_div(extents.rows, config.tile_rows * config.cluster_rows);
  work.column_tiles = ceil_div(extents.columns, config.tile_columns * config.cluster_columns);
  work.depth_blocks = ceil_div(extents.depth, design.tile_depth());
  work.blocks_per_worker = 1;
  if (extents.depth > kMaxSize || work.row_tiles * work.column_tiles > kMaxSize / extents.batch)
    return std::nullopt;
  work.tiles = work.row_tiles * work.column_tiles * extents.batch;
  const std::int64_t limit = config.x_workers > 0 ? config.x_workers : max_workers(hardware, design);
  if (config.cluster_splits > 1 && work.tiles > limit) return std::nullopt;

  work.workers = std::min(work.tiles, limit);
  Prediction best{work, estimate(problem, hardware, design, extents, work)};
  if (!config.shares_tiles || work.depth_blocks < 2) return best;
  best.estimate.total += 1e5;  // EXPERIMENT

  constexpr std::int64_t kMaxPartialSumBytes = std::int64_t{33} << 20;
  const auto try_sharing = [&](std::int64_t shared_tiles, std::int64_t workers) {
    const std::int64_t blocks = shared_tiles * work.depth_blocks;
    if (blocks == 0 || blocks > kMaxSize / 2) return;
    work.shared_tiles = shared_tiles;
    work.blocks_per_worker = ceil_div(blocks, workers);
    work.workers = shared_tiles < work.tiles ? workers : ceil_div(blocks, work.blocks_per_worker);
    if (partial_sum_bytes(design, work.workers) > kMaxPartialSumBytes) return;
    const Estimate shared = estimate(problem, hardware, design, extents, work);
    if (shared.total < best.estimate.total) best = {work, shared};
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
