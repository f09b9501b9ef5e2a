// Buffers for a problem that came from a file, where no call says what the strides are.
#include <algorithm>
#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/gemm/matrix.hpp"

namespace jitgemm::ops::gemm {
namespace {

struct BatchAxis {
  std::int64_t size;
  bool shares_a, shares_b;
};

/// Leading axes, outermost first, along which A and B have as many distinct matrices as the problem says.
std::vector<BatchAxis> batch_axes(const GemmProblem& problem) {
  if (problem.batch == 0 || problem.is_grouped) return {{problem.batch, false, false}};
  const std::int64_t a_repeats = problem.batch / problem.a_batch;
  const std::int64_t b_repeats = problem.batch / problem.b_batch;
  const std::int64_t both = std::gcd(a_repeats, b_repeats);
  std::vector<BatchAxis> axes{{problem.batch / std::lcm(a_repeats, b_repeats), false, false},
                              {b_repeats / both, false, true},
                              {a_repeats / both, true, false},
                              {both, true, true}};
  std::erase_if(axes, [](const BatchAxis& axis) { return axis.size == 1; });
  return axes;
}

/// The tightest pitch that has the form's alignment, or lacks it.
std::int64_t pitch_for(const Form& form, std::int64_t length) {
  const auto chunk = static_cast<std::int64_t>(kernels::kChunkBytes / size_of(form.dtype));
  if (form.aligned) return round_up(length, chunk);
  return length % chunk == 0 ? length + 1 : length;
}

/// Whether the tensor has the leading axes. The vectors of a batch do not, and nor does what groups share.
bool has_batch_axes(const GemmProblem& problem, Slot slot) {
  const Layout layout = form_of(problem, slot).layout;
  if (!problem.is_grouped) return layout != Layout::per_row && layout != Layout::per_column;
  if (problem.grouping == Grouping::counts) return true;
  const bool of_a = slot.role == Role::a || slot.role == Role::a_scale;
  const bool of_b = slot.role == Role::b || slot.role == Role::b_scale;
  return problem.groups_depth() ? !of_a && !of_b : of_b || layout == Layout::per_column;
}

struct Plane {
  std::int64_t rows, columns, row_stride, column_stride;
};

/// The scales of A and of the output run along M, padded to 16 bytes. Those of B lie as in a checkpoint, or
/// run along N if each column has its own.
Plane plane_of_blocks(const Form& form, Role role, const Matrix& matrix) {
  const Form padded{form.dtype, Layout::row_major, true};
  if (role != Role::b_scale) {
    const std::int64_t rows = ceil_div(matrix.rows, form.block);
    return {rows, ceil_div(matrix.columns, kernels::kScaleBlock), 1, pitch_for(padded, rows)};
  }
  const std::int64_t rows = ceil_div(matrix.rows, kernels::kScaleBlock);
  const std::int64_t columns = ceil_div(matrix.columns, form.block);
  return form.block == 1 ? Plane{rows, columns, pitch_for(padded, columns), 1}
                         : Plane{rows, columns, 1, rows};
}

Plane plane_of(const GemmProblem& problem, Slot slot) {
  const Form& form = form_of(problem, slot);
  const Matrix matrix = matrix_of(problem, slot);
  switch (form.layout) {
    case Layout::row_major: return {matrix.rows, matrix.columns, pitch_for(form, matrix.columns), 1};
    case Layout::column_major: return {matrix.rows, matrix.columns, 1, pitch_for(form, matrix.rows)};
    case Layout::per_row: return {problem.m, 1, 1, 1};
    case Layout::per_column: return {1, problem.n, 1, 1};
    case Layout::blocks: return plane_of_blocks(form, slot.role, matrix);
    default: return {matrix.rows, matrix.columns, 2 * matrix.columns, 2};
  }
}

Operand make_operand(const GemmProblem& problem, Slot slot) {
  const std::vector<BatchAxis> axes =
      has_batch_axes(problem, slot) ? batch_axes(problem) : std::vector<BatchAxis>();
  const Plane plane = plane_of(problem, slot);
  Operand operand{.name = std::string(operand_name(problem, slot)),
                  .dtype = form_of(problem, slot).dtype,
                  .is_output = slot.is_output()};
  for (const BatchAxis& axis : axes) operand.shape.push_back(axis.size);
  operand.shape.push_back(plane.rows);
  operand.shape.push_back(plane.columns);
  operand.strides = operand.shape;
  operand.strides[axes.size()] = plane.row_stride;
  operand.strides[axes.size() + 1] = plane.column_stride;
  std::int64_t step = std::max(plane.rows * plane.row_stride, plane.columns * plane.column_stride);
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    const bool repeats = (axes[axis].shares_a && (slot.role == Role::a || slot.role == Role::a_scale)) ||
                         (axes[axis].shares_b && (slot.role == Role::b || slot.role == Role::b_scale));
    operand.strides[axis] = repeats ? 0 : step;
    if (!repeats && __builtin_mul_overflow(step, axes[axis].size, &step)) {
      refuse("{} would have shape {}, which no memory can hold", operand.name, to_string(operand.shape));
    }
  }
  // Any aligned address serves to measure it.
  const Input probe{&operand.bytes, operand.dtype, operand.shape, operand.strides};
  const CheckedView view(operand.name, probe, 2);
  operand.bytes = view.end - view.begin;
  return operand;
}

/// The slot of each operand in order, and none for the groups.
std::vector<std::optional<Slot>> places_of(const GemmProblem& problem) {
  const Slots slots(problem);
  std::vector<std::optional<Slot>> places(slots.begin(), slots.end());
  if (problem.is_grouped) places.emplace(places.begin() + std::ranges::count(slots, false, &Slot::is_custom));
  return places;
}

Operand groups_operand(const GemmProblem& problem) {
  const std::int32_t size = problem.grouping == Grouping::ids ? problem.m : problem.batch;
  return {
      .name = "groups", .dtype = DType::i32, .shape = {size}, .strides = {1}, .bytes = size * sizeof(size)};
}

View view_for(const CheckedView& operand, Layout layout) {
  View view{operand.data,
            layout == Layout::per_column ? 0 : operand.stride(1),
            layout == Layout::per_row ? 0 : operand.stride(0),
            {}};
  for (std::size_t axis = 0; axis < kernels::kMaxBatchAxes; ++axis)
    view.batch_strides[axis] = operand.size(axis + 2) == 1 ? 0 : operand.stride(axis + 2);
  return view;
}

}  // namespace

std::vector<Operand> operands(const GemmProblem& problem) {
  std::vector<Operand> list;
  for (const std::optional<Slot>& slot : places_of(problem))
    list.push_back(slot ? make_operand(problem, *slot) : groups_operand(problem));
  return list;
}

Call call_on(const GemmProblem& problem, std::span<void* const> buffers) {
  const std::vector<Operand> list = operands(problem);
  if (buffers.size() != list.size()) {
    refuse("{} buffers were given, but the problem has {} operands", buffers.size(), list.size());
  }
  std::vector<Input> inputs(list.size());
  std::vector<CheckedView> views;
  for (std::size_t i = 0; i < list.size(); ++i) {
    inputs[i] = {buffers[i], list[i].dtype, list[i].shape, list[i].strides};
    views.emplace_back(list[i].name, inputs[i], 1);
    if (reinterpret_cast<std::uintptr_t>(buffers[i]) % kernels::kChunkBytes != 0) {
      refuse("the buffer for {} is at {}, but must start on a multiple of 16", list[i].name, buffers[i]);
    }
  }

  Call call{};
  call.problem = problem;
  call.custom_scalars.fill(1);
  const std::vector<BatchAxis> axes = batch_axes(problem);
  std::ranges::transform(axes.rbegin(), axes.rend(), call.batch_sizes.begin(), &BatchAxis::size);
  const std::vector<std::optional<Slot>> places = places_of(problem);
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::optional<Slot>& slot = places[i];
    for (std::size_t other = 0; other < list.size(); ++other) {
      const std::optional<Slot>& output = places[other];
      if (other == i || !output || !output->is_output()) continue;
      if (!slot || !slot->may_be(*output) || !same_elements(views[i], views[other]))
        refuse_overlap(views[other], views[i]);
    }
    if (slot) {
      view_of(call, *slot) = view_for(views[i], form_of(problem, *slot).layout);
    } else {
      call.groups = {static_cast<const std::int32_t*>(buffers[i]), 1, false};
    }
  }
  return call;
}

}  // namespace jitgemm::ops::gemm
