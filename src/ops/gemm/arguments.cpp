// From a call's pointers and strides to the parameters of its launches.
#include <algorithm>

#include "base/math.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/plan.hpp"
#include "params/geometry.cuh"
#include "params/pack.cuh"

namespace jitgemm::ops::gemm {

struct GemmPlan::Stack {
  View view;
  std::int64_t rows, columns;
  int element_bytes;

  [[nodiscard]] Stack transposed() const {
    Stack other{view, columns, rows, element_bytes};
    std::swap(other.view.row_stride, other.view.column_stride);
    return other;
  }

  /// Turned, if need be, so that its rows are the contiguous lines.
  [[nodiscard]] Stack as_lines(Layout layout) const {
    return layout == Layout::column_major ? transposed() : *this;
  }
};

namespace {

using kernels::Divisor, kernels::kChunkBytes, kernels::kLineBytes, kernels::kMaxBatchAxes;
using BatchSizes = std::array<std::int64_t, kMaxBatchAxes>;
using Stack = GemmPlan::Stack;

View transposed_if(bool condition, View view) {
  if (condition) std::swap(view.row_stride, view.column_stride);
  return view;
}

std::uint32_t narrow(std::int64_t value) { return static_cast<std::uint32_t>(value); }

kernels::BatchShape batch_shape(const BatchSizes& sizes) {
  return {{Divisor::of(narrow(sizes[0])), Divisor::of(narrow(sizes[1])), Divisor::of(narrow(sizes[2]))}};
}

kernels::Span span_of(const Stack& stack, const BatchSizes& batch) {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  const auto reach = [&](std::int64_t stride, std::int64_t size) {
    (stride < 0 ? lowest : highest) += stride * (size - 1);
  };
  reach(stack.view.row_stride, stack.rows);
  reach(stack.view.column_stride, stack.columns);
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) reach(stack.view.batch_strides[axis], batch[axis]);
  const auto address = reinterpret_cast<std::uintptr_t>(stack.view.data);
  return {address + lowest * stack.element_bytes, address + (highest + 1) * stack.element_bytes};
}

/// Describes the copy of `lines`, of which each becomes `packed_length` elements, and returns where the copy
/// lies.
Stack plan_copy(kernels::PackJob& job, const Stack& lines, std::int64_t packed_length, BatchSizes batch,
                void* destination) {
  const std::int64_t chunk = kChunkBytes / lines.element_bytes;
  const std::int64_t pitch = packed_pitch(packed_length * lines.element_bytes) / lines.element_bytes;
  Stack copy{{destination, pitch, 1, {}}, lines.rows, packed_length, lines.element_bytes};
  std::int64_t matrices = 1;
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) {
    if (lines.view.batch_strides[axis] == 0) {
      batch[axis] = 1;  // A shared matrix is copied once.
    } else {
      copy.view.batch_strides[axis] = matrices * lines.rows * pitch;
      matrices *= batch[axis];
    }
  }
  const std::int64_t across = ceil_div(lines.columns, chunk * kernels::kPackChunks);
  const std::int64_t per_matrix = across * ceil_div(lines.rows, kernels::kPackLines);
  job = {.source = lines.view,
         .span = span_of(lines, batch),
         .batch = batch_shape(batch),
         .destination = destination,
         .lines = narrow(lines.rows),
         .length = narrow(lines.columns),
         .pitch_chunks = narrow(pitch / chunk),
         .patches = narrow(matrices * per_matrix),
         .patches_per_matrix = Divisor::of(narrow(per_matrix)),
         .patches_per_line = Divisor::of(narrow(across))};
  return copy;
}

/// Describes `lines` to the copy engine, in boxes of `box_lines` lines of 128 bytes. Fetching the next
/// stage's bytes with each miss pays unless lines straddle the cache's, or blocks read many distant parts of
/// each line.
kernels::MapSteps add_tensor_map(Step& step, kernels::CUtensorMap& map, const Stack& lines,
                                 const BatchSizes& batch, int box_lines, bool round_to_tf32,
                                 bool splits_depth) {
  const std::int64_t matrix_stride = std::ranges::max(batch) > 1 ? common_batch_stride(lines.view) : 0;
  kernels::MapSteps steps{};
  std::int64_t matrices = 1;
  for (std::size_t axis = 0; matrix_stride != 0 && axis < kMaxBatchAxes; ++axis) {
    steps.along[axis] = narrow(lines.view.batch_strides[axis] / matrix_stride);
    matrices += steps.along[axis] * (batch[axis] - 1);
  }
  // The stride of an axis of size 1 is never used, but must still be a multiple of 16.
  const std::int64_t line_bytes = round_up(lines.columns * lines.element_bytes, kChunkBytes);
  const std::int64_t pitch_bytes = lines.rows > 1 ? lines.view.row_stride * lines.element_bytes : line_bytes;
  const std::int64_t matrix_bytes = matrices > 1 ? matrix_stride * lines.element_bytes : pitch_bytes;
  const auto wide = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  step.add_tensor_map({.destination = &map,
                       .base = lines.view.data,
                       .element_bytes = lines.element_bytes,
                       .round_to_tf32 = round_to_tf32,
                       .fetches_ahead = !splits_depth && pitch_bytes % (2 * kLineBytes) == 0,
                       .sizes = {wide(lines.columns), wide(lines.rows), wide(matrices)},
                       .stride_bytes = {wide(pitch_bytes), wide(matrix_bytes)},
                       .box = {narrow(kLineBytes / lines.element_bytes), narrow(box_lines)}});
  return steps;
}

}  // namespace

kernels::GroupTableParams GemmPlan::group_table(const Groups& groups, const Scratch& scratch) const {
  return {.source = {groups.data, groups.stride},
          .table = reinterpret_cast<kernels::GroupTable*>(scratch.workspace),
          .groups = narrow(problem_.batch),
          .extent = narrow(problem_.groups_depth() ? problem_.k : problem_.m),
          .alignment = narrow(problem_.alignment),
          .slot_tokens = narrow(slot_tokens(design_)),
          .band_height = narrow(prediction_.workload.band_height),
          .has_start = groups.has_start};
}

void GemmPlan::bind_packing(const Call& call, const Scratch& scratch, std::span<Stack, 3> inputs,
                            Step& step) const {
  auto& params = step.make_parameters<kernels::PackParams>();
  const auto pack = [&](kernels::PackJob& job, const Side& side, Stack& stack, std::int64_t offset) {
    if (!side.packed || problem_.k == 0) return;
    const Stack lines = stack.as_lines(side.form.layout);
    const std::int64_t length = design_.splits_inputs ? extents_.depth : lines.columns;
    stack = plan_copy(job, lines, length, call.batch_sizes, scratch.workspace + offset)
                .as_lines(side.form.layout);
    step.blocks += job.patches;
  };
  pack(params.left, design_.left, inputs[0], workspace_.left);
  pack(params.right, design_.right, inputs[1], workspace_.right);
  pack(params.second_right, design_.second_right, inputs[2], workspace_.second_right);
  if (problem_.max_sms > 0) step.blocks = std::min(step.blocks, narrow(problem_.max_sms));
}

void GemmPlan::bind_inputs(const Call& call, std::span<const Stack, 3> inputs, kernels::GemmParams& params,
                           Step& step) const {
  const Config& config = design_.config;
  const auto bind_input = [&](kernels::InputParams& input, kernels::CUtensorMap* maps, const Side& side,
                              const Stack& stack, const View& scales) {
    if (side.scales.present()) input.scales = scales;
    if (!design_.is_hopper() || side.needs_threads()) {
      input.view = stack.view;
      input.span = span_of(stack, call.batch_sizes);
    } else if (problem_.k > 0) {
      const auto add_map = [&](kernels::CUtensorMap& map, int box_lines) {
        input.steps = add_tensor_map(step, map, stack.as_lines(side.form.layout), call.batch_sizes, box_lines,
                                     problem_.math == Math::tf32,
                                     config.cluster_splits > 1 || schedule_.shared_tiles > 0);
      };
      const int rows = design_.loaded_rows(side, side.stops_at_edge ? kMaxSize : stack.rows);
      const int lines = side.form.layout == Layout::row_major ? rows : kLineBytes / design_.element_bytes;
      const int box_lines = lines / side.sharing_blocks;
      const int edge_lines = side.stops_at_edge ? static_cast<int>(stack.rows % box_lines) : 0;
      input.stage_bytes = narrow(config.slabs * rows * kLineBytes);
      if (edge_lines < stack.rows) add_map(maps[0], box_lines);
      if (edge_lines > 0) add_map(maps[kernels::kEdgeMap], edge_lines);
    }
  };
  const View b_scales = transposed_if(true, call.products[0].b_scale);
  bind_input(params.left, params.left_maps, design_.left, inputs[0],
             config.swapped ? b_scales : call.a_scale);
  bind_input(params.rights[0], params.right_maps, design_.right, inputs[1],
             config.swapped ? call.a_scale : b_scales);
  if (problem_.is_dual()) {
    bind_input(params.rights[1], &params.right_maps[1], design_.second_right, inputs[2],
               transposed_if(true, call.products[1].b_scale));
  }
}

void GemmPlan::bind_formula(const Call& call, kernels::FormulaOperand* operands) const {
  using Role = FormulaOperand::Role;
  const auto view = [&](const View& value) { operands->view = transposed_if(design_.config.swapped, value); };
  const auto scalar = [&](const Scalar& value) { operands->factor = {value.device, value.value}; };
  for (const auto& [role, index, form] : formula_operands_) {
    switch (role) {
      case Role::a_scale: view(call.a_scale); break;
      case Role::b_scale: view(call.products[index].b_scale); break;
      case Role::alpha: scalar(call.products[index].alpha); break;
      case Role::beta: scalar(call.products[index].beta); break;
      case Role::c: view(call.products[index].c); break;
      case Role::bias: view(call.products[index].bias); break;
      case Role::product_out: view(call.products[index].out); break;
      case Role::clamp_limit: scalar(call.clamp.limit); break;
      case Role::clamp_alpha: scalar(call.clamp.alpha); break;
      case Role::clamp_beta: scalar(call.clamp.beta); break;
      case Role::custom_input: view(call.custom_inputs[index]); break;
      case Role::custom_scalar: scalar(call.custom_scalars[index]); break;
      case Role::custom_output: view(call.custom_outputs[index]); break;
    }
    ++operands;
  }
}

void GemmPlan::bind(const Call& call, const Scratch& scratch, Steps& steps) const {
  const bool swapped = design_.config.swapped;
  const auto b_of = [&](const ProductCall& product) {
    return Stack{product.b, problem_.k, problem_.n, design_.element_bytes}.transposed();
  };
  const std::int64_t a_rows =
      problem_.routing.gathered_rows > 0 ? problem_.routing.gathered_rows : problem_.m;
  std::array inputs{Stack{call.a, a_rows, problem_.k, design_.element_bytes}, b_of(call.products[0]),
                    b_of(call.products[1])};
  if (swapped) std::swap(inputs[0], inputs[1]);

  std::size_t kernel = 0;
  if (problem_.is_grouped && !problem_.routing.has_table) {
    steps.add(kernel++, 1, dependent_launch_).make_parameters<kernels::GroupTableParams>() =
        group_table(call.groups, scratch);
  }
  if (design_.packs_any()) bind_packing(call, scratch, inputs, steps.add(kernel++, 0, dependent_launch_));

  Step& step = steps.add(kernel, blocks_, dependent_launch_);
  auto& argument = step.make_unset_parameters<kernels::GemmArgument<kMaxFormulaOperands>>();
  kernels::GemmParams& params = argument.params = {};
  params.schedule = schedule_;
  params.rows = narrow(extents_.rows);
  params.columns = narrow(extents_.columns);
  params.depth = narrow(extents_.depth);
  if (problem_.batch > 1 || problem_.is_grouped || problem_.routing.picks_experts)
    params.batch = batch_shape(call.batch_sizes);
  params.hints = hints_;
  params.out = transposed_if(swapped, call.out);
  params.out_scales = call.out_scale;
  params.scale_floor = call.scale_floor;
  params.group_table = reinterpret_cast<kernels::GroupTable*>(scratch.workspace);
  params.group_ids = {call.groups.data, call.groups.stride};
  params.row_tokens = call.row_tokens;
  params.expert_choice = call.expert_choice;
  params.partial_sums = scratch.workspace + workspace_.partial_sums;
  params.counters = scratch.counters;
  bind_inputs(call, inputs, params, step);
  bind_formula(call, argument.operands);
  if (design_.stores_with_tma()) {
    const Stack out{params.out, extents_.rows, extents_.columns, design_.out_bytes};
    params.out_steps =
        add_tensor_map(step, params.out_map, out, call.batch_sizes, kernels::kFragmentRows, false, false);
  }
}

}  // namespace jitgemm::ops::gemm
