#include "ops/gemm/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/math.hpp"
#include "ops/gemm/cache_hints.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/sequence.hpp"
#include "ops/gemm/source.hpp"

namespace jitgemm::ops::gemm {
namespace {

kernels::Schedule make_schedule(const Workload& work) {
  const auto narrow = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  const auto divisor = [&](std::int64_t value) {
    return kernels::Divisor::of(narrow(std::max<std::int64_t>(value, 1)));
  };
  const std::int64_t height = work.band_height;
  const std::int64_t last_band = (work.row_tiles - 1) / height;
  return {.workers = narrow(work.workers),
          .tiles = narrow(work.tiles),
          .column_tiles = narrow(work.column_tiles),
          .tiles_per_matrix = divisor(work.row_tiles * work.column_tiles),
          .tiles_per_band = divisor(height * work.column_tiles),
          .band_height = divisor(height),
          .last_band_height = divisor(work.row_tiles - last_band * height),
          .last_band = narrow(last_band),
          .shared_tiles = narrow(work.shared_tiles),
          .blocks_per_worker = divisor(work.blocks_per_worker),
          .blocks_per_tile = divisor(work.depth_blocks),
          .fan_in = divisor(work.fan_in)};
}

std::string describe_block(const Design& design) {
  const Config& config = design.config;
  if (!design.is_hopper()) {
    const std::string warps = fmt::format("{} x {} warps", config.row_parts, config.column_parts);
    return config.teams == 1 ? warps : fmt::format("{} tiles at once, one for each warp", config.teams);
  }
  if (config.teams > 1) return "a producer and two consumers that take alternate tiles (ping-pong)";
  return config.row_parts > 1
             ? fmt::format("a producer and {} consumers that split each tile (cooperative)", config.row_parts)
             : "a producer and one consumer";
}

std::string describe_route(std::string_view name, const Side& side, const Design& design) {
  if (!side.packed && side.form.aligned) return {};
  const std::string_view fault = design.splits_inputs                    ? "must be split into two tf32 parts"
                                 : side.source.layout == Layout::strided ? "is contiguous along neither axis"
                                 : !side.source.aligned ? "has lines that are not 16-byte aligned"
                                                        : "is not contiguous along K";
  return fmt::format(
      "slower:    {} {}, so {}\n", name, fault,
      side.packed ? "it is first copied into the workspace" : "it is read with narrow or shifted loads");
}

}  // namespace

GemmPlan::GemmPlan(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                   const Prediction& prediction)
    : problem_(problem),
      design_(design),
      extents_(design.extents_of(problem)),
      prediction_(prediction),
      schedule_(make_schedule(prediction.workload)),
      formula_operands_(formula_operands(problem)),
      dependent_launch_(problem.dependent_launch && hardware.has_dependent_launch()),
      hints_(cache_hints(problem, hardware, design)),
      workspace_(workspace_layout(problem, design)) {
  const Config& config = design.config;
  const Workload& work = prediction.workload;
  const std::int64_t units = work.workers * config.cluster_size();
  blocks_ = static_cast<unsigned>(design.is_hopper() ? units : ceil_div(units, config.teams));

  scratch_size_.workspace_bytes = workspace_.partial_sums;
  if (work.shared_tiles > 0) {
    scratch_size_.workspace_bytes += partial_sum_bytes(design, work.workers);
    scratch_size_.counters = units * design.warps_per_tile;
  }
}

std::vector<KernelSpec> GemmPlan::kernels() const { return kernels_of(problem_, design_); }

std::string GemmPlan::describe() const {
  const Config& config = design_.config;
  const auto& [work, time] = prediction_;
  std::string text = fmt::format("config:    {}\n", config.to_string());
  text += fmt::format("tile:      {} x {} of {}, {} deep, in a ring of {} stages\n", config.tile_rows,
                      config.tile_columns,
                      config.swapped       ? "N x M (operands swapped)"
                      : problem_.is_dual() ? "M x N (half for each product)"
                                           : "M x N",
                      design_.tile_depth(), config.stages);
  text +=
      fmt::format("block:     {}, multiplying with {}\n", describe_block(design_), name_of(config.engine));
  text += describe_order(problem_.routing, design_);
  if (config.cluster_splits > 1) {
    text += fmt::format("cluster:   {} blocks split K, and add up through shared memory\n",
                        config.cluster_splits);
  } else if (config.cluster_size() > 1) {
    text += fmt::format("cluster:   2 blocks share the loads of {}\n",
                        (config.cluster_rows > 1) != config.swapped ? "b" : "a");
  }
  if (design_.piece_columns > 0 && (design_.is_hopper() || design_.element_bytes == 1)) {
    text += fmt::format("promotion: sums over one slab, {} columns at a time, are {}added to the totals\n",
                        design_.piece_columns, problem_.has_block_scales() ? "scaled and " : "");
  }
  if (problem_.is_grouped) {
    text += fmt::format("groups:    {} finds them first; the figures are for {} of size {}\n",
                        problem_.routing.has_table ? "the sort" : "a small kernel", live_groups(problem_),
                        problem_.expected_rows);
  }
  text += fmt::format("schedule:  {} tiles for {} workers ({:.2f} waves), in bands of {}\n", work.tiles,
                      work.workers, static_cast<double>(work.tiles) / static_cast<double>(work.workers),
                      schedule_.band_height.value);
  if (work.shared_tiles > 0) {
    text += fmt::format(
        "split:     {} tiles are shared out along K, {} of {} blocks to a worker, through the workspace\n",
        work.shared_tiles, work.blocks_per_worker, work.depth_blocks);
    if (work.rounds > 1)
      text += fmt::format("           and added up in {} rounds, {} pieces at a time\n", work.rounds,
                          work.fan_in);
  }
  text += describe_route(config.swapped ? "b" : "a", design_.left, design_);
  text += describe_route(config.swapped ? "a" : "b", design_.right, design_);
  if (design_.second_right.packed)
    text +=
        "slower:    the second b is not laid out as the kernel reads the first, so it is copied into the "
        "workspace\n";
  if (!problem_.out.aligned)
    text += "slower:    out has lines that are not 16-byte aligned, so threads store it\n";
  text += fmt::format(
      "predicted: {:.1f} us = arithmetic {:.1f}, loading {:.1f} and memory {:.1f}, which overlap,\n"
      "           + epilogue {:.1f} + reduction {:.1f} + packing {:.1f} + launch {:.1f}\n",
      time.total, time.arithmetic, time.loading, time.memory, time.epilogue, time.reduction, time.packing,
      time.launch);
  return text;
}

}  // namespace jitgemm::ops::gemm
