// From a call's pointers and strides to the parameters of its launches.
#include <algorithm>

#include "base/math.hpp"
#include "ops/gemm/plan.hpp"
#include "params/geometry.cuh"
#include "params/pack.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::Divisor, kernels::kChunkBytes, kernels::kLineBytes, kernels::kMaxBatchAxes;
using BatchSizes = std::array<std::int64_t, kMaxBatchAxes>;

/// A view with its sizes.
struct Stack {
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
  const std::int64_t matrix_stride = batch[0] > 1 ? common_batch_stride(lines.view) : 0;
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

void GemmPlan::bind(const Call& call, const Scratch& scratch, Steps& steps) const {
  const Config& config = design_.config;
  const BatchSizes& batch = call.batch_sizes;
  const Stack a{call.a, problem_.m, problem_.k, design_.element_bytes};
  const Stack b = Stack{call.products[0].b, problem_.k, problem_.n, design_.element_bytes}.transposed();
  Stack left = config.swapped ? b : a;
  Stack right = config.swapped ? a : b;

  std::size_t kernel = 0;
  if (design_.left.packed || design_.right.packed) {
    Step& step = steps.add(kernel++, 0, dependent_launch_);
    auto& params = step.make_parameters<kernels::PackParams>();
    const auto pack = [&](kernels::PackJob& job, const Side& side, Stack& stack, std::size_t offset) {
      if (!side.packed || problem_.k == 0) return;
      const Stack lines = stack.as_lines(side.form.layout);
      const std::int64_t length = design_.splits_inputs ? extents_.depth : lines.columns;
      stack = plan_copy(job, lines, length, batch, scratch.workspace + offset).as_lines(side.form.layout);
    };
    pack(params.left, design_.left, left, 0);
    pack(params.right, design_.right, right, packed_right_offset_);
    step.blocks = params.left.patches + params.right.patches;
    if (problem_.max_sms > 0) step.blocks = std::min(step.blocks, narrow(problem_.max_sms));
  }

  const auto over_output = [&](const View& view) {
    const Stack stack{view, problem_.m, problem_.n, static_cast<int>(size_of(problem_.out.dtype))};
    return config.swapped ? stack.transposed() : stack;
  };
  Step& step = steps.add(kernel, blocks_, dependent_launch_);
  auto& params = step.make_parameters<kernels::GemmParams>();
  params.schedule = schedule_;
  params.rows = narrow(extents_.rows);
  params.columns = narrow(extents_.columns);
  params.depth = narrow(extents_.depth);
  if (problem_.batch > 1) params.batch = batch_shape(batch);
  params.early_blocks = early_blocks_;
  params.left_streams = left_streams_;
  params.right_streams = right_streams_;
  params.alpha = {call.products[0].alpha.device, call.products[0].alpha.value};
  params.beta = {call.products[0].beta.device, call.products[0].beta.value};
  params.out = over_output(call.out).view;
  params.c = over_output(call.products[0].c).view;
  params.bias = over_output(call.products[0].bias).view;
  params.a_scale = over_output(call.a_scale).view;
  params.b_scale = over_output(call.products[0].b_scale).view;
  params.partial_sums = scratch.workspace + partial_sums_offset_;
  params.counters = scratch.counters;

  if (!design_.is_hopper()) {
    params.left = left.view;
    params.right = right.view;
    params.left_span = span_of(left, batch);
    params.right_span = span_of(right, batch);
    return;
  }
  if (problem_.k > 0) {
    const auto add_input = [&](kernels::CUtensorMap& map, const Side& side, const Stack& stack) {
      const int rows = design_.loaded_rows(side, stack.rows);
      params.loaded_bytes += narrow(config.slabs * rows * kLineBytes);
      const int box_lines = side.form.layout == Layout::row_major ? rows : kLineBytes / design_.element_bytes;
      return add_tensor_map(step, map, stack.as_lines(side.form.layout), batch,
                            box_lines / side.sharing_blocks, problem_.math == Math::tf32,
                            config.cluster_splits > 1 || schedule_.shared_tiles > 0);
    };
    params.left_steps = add_input(params.left_map, design_.left, left);
    params.right_steps = add_input(params.right_map, design_.right, right);
  }
  if (design_.stores_with_tma()) {
    params.out_steps = add_tensor_map(step, params.out_map, over_output(call.out), batch,
                                      kernels::kFragmentRows, false, false);
  }
}

}  // namespace jitgemm::ops::gemm
