#include "ops/quantize/call.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::quantize {
namespace {

using kernels::kChunkBytes;
using kernels::kMaxBatchAxes;
using kernels::kScaleBlock;

View view_of(const CheckedView& argument) {
  const auto stride = [&](std::size_t from_end) {
    return argument.size(from_end) > 1 ? argument.stride(from_end) : 0;
  };
  View view{argument.data, stride(1), stride(0), {}};
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) view.batch_strides[axis] = stride(axis + 2);
  return view;
}

/// Takes the views, which must not share memory, of a call whose shapes are known to fit.
void take_views(Call& call, const CheckedView& in, const CheckedView& out, const CheckedView& scale) {
  refuse_self_overlap(out);
  refuse_self_overlap(scale);
  refuse_overlap(out, in);
  refuse_overlap(scale, in);
  refuse_overlap(scale, out);
  call.in = view_of(in);
  call.out = view_of(out);
  call.scale = view_of(scale);
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) call.batch_sizes[axis] = in.size(axis + 2);
}

Dims scale_shape_for(Cover cover, const CheckedView& in) {
  if (cover == Cover::tensor) return {1};
  Dims shape = in.shape;
  const auto [rows, columns] = scale_shape(cover, in.size(1), in.size(0));
  shape[shape.size() - 2] = rows;
  shape[shape.size() - 1] = columns;
  return shape;
}

/// Leading axes of size 1 count for nothing.
bool has_shape(const CheckedView& view, const Dims& shape) {
  for (std::size_t from_end = 0; from_end < std::max(view.shape.size(), shape.size()); ++from_end) {
    if (view.size(from_end) != (from_end < shape.size() ? shape[shape.size() - 1 - from_end] : 1))
      return false;
  }
  return true;
}

Cover cover_of_block(const Dims& block) {
  if (block == Dims{1, kScaleBlock}) return Cover::row_block;
  if (block == Dims{kScaleBlock, 1}) return Cover::column_block;
  if (block == Dims{kScaleBlock, kScaleBlock}) return Cover::square_block;
  refuse("scale.block is {}, but must be [1, 128], [128, 1] or [128, 128], or be left out", to_string(block));
}

Cover find_cover(const CheckedView& in, const CheckedView& scale, const Dims& block) {
  if (!block.empty()) {
    const Cover cover = cover_of_block(block);
    if (const Dims wanted = scale_shape_for(cover, in); !has_shape(scale, wanted)) {
      refuse("scale.values has shape {}, but in has shape {}, so blocks of {} need {}",
             to_string(scale.shape), to_string(in.shape), to_string(block), to_string(wanted));
    }
    return cover;
  }
  for (const Cover cover : {Cover::row, Cover::tensor, Cover::column}) {
    if (has_shape(scale, scale_shape_for(cover, in))) return cover;
  }
  refuse(
      "scale.values has shape {}, but in has shape {}, which needs {} to scale each row, {} for each column "
      "or [1] "
      "for the whole tensor; for blocks, set scale.block",
      to_string(scale.shape), to_string(in.shape), to_string(scale_shape_for(Cover::row, in)),
      to_string(scale_shape_for(Cover::column, in)));
}

/// Makes one taller matrix of those along the inner batch axes, as far as the strides and the scales allow.
/// That keeps tiles full when each matrix has few rows.
void fold_batch_into_rows(Call& call) {
  QuantizeProblem& problem = call.problem;
  if (problem.cover != Cover::tensor && problem.cover != Cover::row && problem.cover != Cover::row_block)
    return;
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) {
    std::int64_t& size = call.batch_sizes[axis];
    const auto continues_rows = [&](const View* view) {
      return problem.m == 1 || view->batch_strides[axis] == view->row_stride * problem.m;
    };
    const std::array views{&call.in, &call.out, &call.scale};
    if (size == 1 || size * problem.m > kMaxSize || !std::ranges::all_of(views, continues_rows)) continue;
    for (View* view : views) {
      if (problem.m == 1) view->row_stride = view->batch_strides[axis];
      view->batch_strides[axis] = 0;
    }
    problem.m *= static_cast<std::int32_t>(size);
    size = 1;
  }
}

std::int32_t count_matrices(const Call& call, const CheckedView& in) {
  if (std::ranges::count(call.batch_sizes, 0) > 0) return 0;
  std::int64_t count = 1;
  for (const std::int64_t size : call.batch_sizes) {
    if (count *= size; count > kMaxSize) {
      refuse("in has shape {}, but a batch holds at most {} matrices; split the call", to_string(in.shape),
             kMaxSize);
    }
  }
  return static_cast<std::int32_t>(count);
}

Form form_of(const View& view, const CheckedView& argument) {
  if (view.column_stride != 1 && view.row_stride != 1) return {argument.dtype, Layout::strided};
  const bool row_major = view.column_stride == 1;
  const auto is_aligned = [&](std::int64_t stride) {
    return stride * argument.element_bytes % kChunkBytes == 0;
  };
  return {argument.dtype, row_major ? Layout::row_major : Layout::column_major,
          reinterpret_cast<std::uintptr_t>(view.data) % kChunkBytes == 0 &&
              is_aligned(row_major ? view.row_stride : view.column_stride) &&
              std::ranges::all_of(view.batch_strides, is_aligned)};
}

}  // namespace

Call analyze(const Quantize& operation, const Options& options) {
  const Input out_view = operation.out;
  const Input scale_view = operation.scale.values;
  const CheckedView in("in", operation.in, 2);
  const CheckedView out("out", out_view, 2);
  if (out.shape != in.shape) {
    refuse(
        "out has shape {}, but must have the shape of in, {}; to store the transpose, pass out.transposed()",
        to_string(out.shape), to_string(in.shape));
  }
  if (!is_given(scale_view))
    refuse("scale.values is not given, but quantize needs somewhere to write the scales");
  const CheckedView scale("scale.values", scale_view, 0);

  Call call{.problem = {.m = static_cast<std::int32_t>(in.size(1)),
                        .n = static_cast<std::int32_t>(in.size(0)),
                        .max_sms = options.max_sms,
                        .scale = scale.dtype,
                        .cover = find_cover(in, scale, operation.scale.block),
                        .power_of_two = operation.scale.power_of_two,
                        .dependent_launch = options.dependent_launch},
            .floor = operation.scale.floor};
  check_floor("scale.floor", call.floor);
  take_views(call, in, out, scale);
  if (!in.is_empty()) fold_batch_into_rows(call);

  QuantizeProblem& problem = call.problem;
  problem.batch = count_matrices(call, in);
  problem.in = form_of(call.in, in);
  problem.out = form_of(call.out, out);
  problem.pin(options.config);
  check_and_normalize(problem);
  return call;
}

Call call_on(const QuantizeProblem& problem, std::span<void* const> buffers) {
  const std::vector<Operand> list = operands(problem);
  if (buffers.size() != list.size())
    refuse("{} buffers were given, but the problem has {} operands", buffers.size(), list.size());
  std::array<Input, 3> views;
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (reinterpret_cast<std::uintptr_t>(buffers[i]) % kChunkBytes != 0)
      refuse("the buffer for {} is at {}, but must start on a multiple of 16", list[i].name, buffers[i]);
    views[i] = {buffers[i], list[i].dtype, list[i].shape, list[i].strides};
  }
  Call call{.problem = problem};
  take_views(call, {list[0].name, views[0], 2}, {list[1].name, views[1], 2}, {list[2].name, views[2], 2});
  return call;
}

}  // namespace jitgemm::ops::quantize
