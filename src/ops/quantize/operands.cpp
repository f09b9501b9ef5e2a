// Buffers for a problem that came from a file, where no call says what the strides are.
#include <algorithm>

#include "base/math.hpp"
#include "ops/quantize/problem.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::quantize {
namespace {

struct Axis {
  std::int64_t size, stride;
};

Operand make_operand(std::string name, DType dtype, std::int64_t batch, Axis rows, Axis columns,
                     bool is_output) {
  Operand operand{std::move(name), dtype, {rows.size, columns.size}, {rows.stride, columns.stride}, 0,
                  is_output};
  if (batch != 1) {
    operand.shape = {batch, rows.size, columns.size};
    operand.strides = {std::max(rows.size * rows.stride, columns.size * columns.stride), rows.stride,
                       columns.stride};
  }
  // Any aligned address serves to measure it.
  const Input probe{&operand.bytes, dtype, operand.shape, operand.strides};
  const CheckedView view(operand.name, probe, 2);
  operand.bytes = view.end - view.begin;
  return operand;
}

std::int64_t chunk_elements(DType dtype) {
  return kernels::kChunkBytes / static_cast<std::int64_t>(size_of(dtype));
}

/// With the tightest pitch that has the form's alignment, or lacks it.
Operand make_matrix(std::string name, const QuantizeProblem& problem, const Form& form, bool is_output) {
  const std::int64_t length = problem.line_length(form);
  const std::int64_t pitch = form.aligned ? round_up(length, chunk_elements(form.dtype))
                                          : length + (problem.is_aligned_when_packed(form) ? 1 : 0);
  Axis rows{problem.m, pitch};
  Axis columns{problem.n, 1};
  if (form.layout == Layout::column_major) std::swap(rows.stride, columns.stride);
  if (form.layout == Layout::strided) {
    rows.stride *= 2;
    columns.stride = 2;
  }
  return make_operand(std::move(name), form.dtype, problem.batch, rows, columns, is_output);
}

Operand make_scale(const QuantizeProblem& problem) {
  const auto [rows, columns] = scale_shape(problem.cover, problem.m, problem.n);
  const std::int64_t batch = problem.cover == Cover::tensor ? 1 : problem.batch;
  // A GEMM reads the scales of a whole tile of rows at once, so it is quickest with these contiguous along M.
  const bool along_m = problem.cover == Cover::row_block;
  return make_operand("scale", problem.scale, batch, {rows, along_m ? 1 : columns},
                      {columns, along_m ? round_up(rows, chunk_elements(problem.scale)) : 1}, true);
}

}  // namespace

std::vector<Operand> operands(const QuantizeProblem& problem) {
  return {make_matrix("in", problem, problem.in, false), make_matrix("out", problem, problem.out, true),
          make_scale(problem)};
}

}  // namespace jitgemm::ops::quantize
