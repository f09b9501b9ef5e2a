#include "ops/mla/plan.hpp"

#include <fmt/core.h>

#include "base/math.hpp"
#include "ops/mla/source.hpp"
#include "ops/single_kernel.hpp"

namespace jitgemm::ops::mla {

WorkspaceLayout::WorkspaceLayout(const MlaProblem& problem, std::int64_t slots) {
  const auto rows = static_cast<std::size_t>(slots * problem.sequence_rows());
  slot_lse = slots > 0 ? round_up(static_cast<std::size_t>(problem.sequences()) * sizeof(kernels::Pieces),
                                  kWorkspaceAlignment)
                       : 0;
  slot_values = slot_lse + round_up(rows * sizeof(float), kWorkspaceAlignment);
  bytes = slot_values + rows * problem.keys.latent * sizeof(float);
}

MlaPlan::MlaPlan(const MlaProblem& problem, const Hardware& hardware, const Design& design)
    : problem_(problem),
      design_(design),
      work_(share_out(problem, hardware, design)),
      time_(estimate(problem, hardware, design, work_)),
      workspace_(problem, work_.slots),
      dependent_launch_(problem.dependent_launch && hardware.has_dependent_launch()) {}

std::string MlaPlan::describe() const {
  const kernels::KeySchedule& schedule = work_.schedule;
  const bool is_copied = problem_.access != Access::strided && problem_.stored_type() == design_.element;
  const std::string loading =
      design_.box_keys > 0 ? fmt::format("by the copy engine in boxes of {}{}", design_.box_keys,
                                         design_.config.cluster > 1 ? ", for two tiles at once" : "")
      : problem_.access == Access::strided
          ? "an element at a time, since q, the cache or out is not aligned; that is slow"
      : is_copied ? "by threads"
                  : "by threads, which expand them to bf16";
  const std::string cutting = schedule.splits == 0 ? "cut on the device into equal shares"
                              : schedule.splits == 1
                                  ? "whole"
                                  : fmt::format("each in up to {} pieces", schedule.splits);
  return fmt::format(
      "config:    {}\nrows:      {} for each KV head, in {} tiles of {}\nkeys:      {} stages of {}, loaded "
      "{}\n"
      "schedule:  {} sequences, {}, for {} parts of {} blocks\n"
      "predicted: {:.1f} us: arithmetic {:.1f}, memory {:.1f}, starting and finishing {:.1f}, merging "
      "{:.1f}\n",
      config(), problem_.sequence_rows() / problem_.keys.kv_heads, design_.tiles_per_kv_head,
      design_.config.tile_rows, design_.config.stages, design_.block_keys, loading, schedule.sequences,
      cutting, schedule.parts, design_.tile_lanes, time_.total, time_.arithmetic, time_.memory, time_.ends,
      time_.merge);
}

std::vector<KernelSpec> MlaPlan::kernels() const {
  std::vector<KernelSpec> all{attention_kernel(problem_, design_)};
  if (work_.slots > 0) all.push_back(merge_kernel(problem_, kMergeShapes.at(work_.merge)));
  return all;
}

void MlaPlan::bind(std::span<void* const> operands, const Scratch& scratch, Steps& steps) const {
  const std::vector<Output> views = views_on(problem_.operands(), operands);
  MlaDecode operation{.q = views[0], .cache = views[1], .out = views[4], .lse = views[5]};
  (problem_.sparse ? operation.indices : operation.page_table) = views[2];
  (problem_.sparse ? operation.index_counts : operation.lengths) = views[3];
  bind(analyze(operation, {}), scratch, steps);
}

/// An axis with one index has no stride of its own, but the map needs one.
TensorMapSpec MlaPlan::cache_map(kernels::MlaParams& params) const {
  const KeyFormat& keys = problem_.keys;
  const auto* strides = params.cache.strides;
  const std::size_t element_bytes = size_of(design_.element);
  const std::uint64_t row = (keys.kv_heads - 1) * strides[2] + keys.width();
  const std::uint64_t row_stride = keys.page > 1 ? strides[1] : row;
  const std::uint64_t page_stride = params.pages > 1 ? strides[0] : row_stride * keys.page;
  return {.destination = &params.cache_map,
          .base = params.cache.data,
          .element_bytes = static_cast<int>(element_bytes),
          .round_to_tf32 = false,
          .fetches_ahead = false,  // A key's other slabs are being asked for anyway.
          .sizes = {row, static_cast<std::uint64_t>(keys.page), params.pages},
          .stride_bytes = {row_stride * element_bytes, page_stride * element_bytes},
          .box = {static_cast<std::uint32_t>(kernels::kLineBytes / element_bytes),
                  static_cast<std::uint32_t>(design_.box_keys)}};
}

void MlaPlan::bind(const Call& call, const Scratch& scratch, Steps& steps) const {
  Step& step = steps.add(0, work_.schedule.parts * design_.tile_lanes, dependent_launch_);
  auto& params = step.make_unset_parameters<kernels::MlaParams>() = call.params;
  params.schedule = work_.schedule;
  if (params.pages == 0) {
    params.schedule.capacity = 0;
  } else if (design_.box_keys > 0) {
    step.add_tensor_map(cache_map(params));
  }
  if (work_.slots == 0) return;

  params.output.pieces = reinterpret_cast<kernels::Pieces*>(scratch.workspace);
  params.output.slot_lse = reinterpret_cast<float*>(scratch.workspace + workspace_.slot_lse);
  params.output.slot_values = reinterpret_cast<float*>(scratch.workspace + workspace_.slot_values);
  steps.add(1, static_cast<unsigned>(work_.merge_blocks), dependent_launch_)
      .make_unset_parameters<kernels::MergeParams>() = {
      params.output, work_.schedule.sequences,
      kernels::Divisor::of(static_cast<std::uint32_t>(work_.merge_blocks_per_sequence))};
}

}  // namespace jitgemm::ops::mla
