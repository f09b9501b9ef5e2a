// Buffers for a problem that came from a file, where no call says what the strides are.
#include <numeric>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/gemm/call.hpp"

namespace jitgemm::ops::gemm {
namespace {

struct BatchAxis {
  std::int64_t size;
  bool shares_a, shares_b;
};

/// Leading axes, outermost first, along which A and B have as many distinct matrices as the problem says.
std::vector<BatchAxis> batch_axes(const GemmProblem& problem) {
  if (problem.batch == 0) return {{0, false, false}};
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

Operand make_operand(std::string name, const Form& form, std::int64_t rows, std::int64_t columns,
                     const std::vector<BatchAxis>& axes, bool BatchAxis::*shared = nullptr) {
  std::int64_t row_stride = 1;
  std::int64_t column_stride = 1;
  if (form.layout == Layout::row_major) row_stride = pitch_for(form, columns);
  if (form.layout == Layout::column_major) column_stride = pitch_for(form, rows);
  if (form.layout == Layout::strided) {
    column_stride = 2;
    row_stride = 2 * columns;
  }

  Operand operand{.name = std::move(name), .dtype = form.dtype};
  for (const BatchAxis& axis : axes) operand.shape.push_back(axis.size);
  operand.shape.push_back(rows);
  operand.shape.push_back(columns);
  operand.strides = operand.shape;
  operand.strides[axes.size()] = row_stride;
  operand.strides[axes.size() + 1] = column_stride;
  std::int64_t step = std::max(rows * row_stride, columns * column_stride);
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    const bool repeats = shared != nullptr && axes[axis].*shared;
    operand.strides[axis] = repeats ? 0 : step;
    if (!repeats && __builtin_mul_overflow(step, axes[axis].size, &step)) {
      refuse("{} would have shape {}, which no memory can hold", operand.name, to_string(operand.shape));
    }
  }
  // Any aligned address serves to measure it.
  const Input probe{&operand.bytes, form.dtype, operand.shape, operand.strides};
  const CheckedView view(operand.name, probe, 2);
  operand.bytes = view.end - view.begin;
  return operand;
}

}  // namespace

std::vector<Operand> operands(const GemmProblem& problem) {
  const std::vector<BatchAxis> axes = batch_axes(problem);
  std::vector<Operand> list{
      make_operand("a", problem.a, problem.m, problem.k, axes, &BatchAxis::shares_a),
      make_operand("b", problem.products[0].b, problem.k, problem.n, axes, &BatchAxis::shares_b),
      make_operand("out", problem.out, problem.m, problem.n, axes)};
  list.back().is_output = true;
  if (problem.products[0].c.present())
    list.push_back(make_operand("c", problem.products[0].c, problem.m, problem.n, axes));
  for (const auto& [name, form] : {std::pair{"bias", problem.products[0].bias},
                                   {"a_scale", problem.a_scale},
                                   {"b_scale", problem.products[0].b_scale}}) {
    const bool per_row = form.layout == Layout::per_row;
    if (form.present())
      list.push_back(make_operand(name, form, per_row ? problem.m : 1, per_row ? 1 : problem.n, {}));
  }
  return list;
}

Call call_on(const GemmProblem& problem, std::span<void* const> buffers) {
  const std::vector<Operand> list = operands(problem);
  if (buffers.size() != list.size()) {
    refuse("{} buffers were given, but the problem has {} operands", buffers.size(), list.size());
  }
  constexpr std::size_t kOut = 2;
  const auto input_at = [&](std::size_t i) {
    return Input{buffers[i], list[i].dtype, list[i].shape, list[i].strides};
  };
  const Input out_view = input_at(kOut);
  const CheckedView out("out", out_view, 2);
  Call call{.problem = problem};
  std::size_t next = 0;
  for (const auto& [view, form] : {std::pair{&call.a, problem.a},
                                   {&call.products[0].b, problem.products[0].b},
                                   {&call.out, problem.out},
                                   {&call.products[0].c, problem.products[0].c},
                                   {&call.products[0].bias, problem.products[0].bias},
                                   {&call.a_scale, problem.a_scale},
                                   {&call.products[0].b_scale, problem.products[0].b_scale}}) {
    if (!form.present()) continue;
    const Operand& operand = list[next];
    const Input input = input_at(next++);
    const CheckedView checked(operand.name, input, 2);
    if (reinterpret_cast<std::uintptr_t>(input.data) % kernels::kChunkBytes != 0) {
      refuse("the buffer for {} is at {}, but must start on a multiple of 16", operand.name, input.data);
    }
    const bool is_in_place = view == &call.products[0].c && same_elements(checked, out);
    if (!operand.is_output && !is_in_place) refuse_overlap(out, checked);
    *view = {input.data, checked.stride(1), checked.stride(0), {}};
    for (std::size_t axis = 0; axis < kernels::kMaxBatchAxes; ++axis) {
      view->batch_strides[axis] = checked.stride(axis + 2);
      if (operand.is_output) call.batch_sizes[axis] = checked.size(axis + 2);
    }
  }
  return call;
}

}  // namespace jitgemm::ops::gemm
