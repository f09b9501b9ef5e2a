#include "ops/quantize/problem.hpp"

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/checks.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::quantize {
namespace {

void check_types(const QuantizeProblem& problem) {
  if (const DType in = problem.in.dtype; in != DType::bf16 && in != DType::f16 && in != DType::f32)
    refuse("in is {}, but quantize reads bf16, f16 or f32", jitgemm::name_of(in));
  if (const DType out = problem.out.dtype; !is_fp8(out) && out != DType::i8)
    refuse("out is {}, but quantize writes e4m3, e5m2 or i8", jitgemm::name_of(out));
  if (problem.scale != DType::f32 && problem.scale != DType::e8m0)
    refuse("scale is {}, but quantize writes scales as f32 or e8m0", jitgemm::name_of(problem.scale));
}

/// The strides of an axis of size 1 say nothing, so a vector is never column-major.
void normalize_layout(Form& form, const QuantizeProblem& problem) {
  if (problem.n == 1) {
    form = {form.dtype};
  } else if (form.layout == Layout::column_major && problem.m == 1) {
    form.layout = form.aligned ? Layout::strided : Layout::row_major;
    form.aligned = problem.is_aligned_when_packed(form);
  }
  if (form.layout == Layout::strided) form.aligned = false;
}

}  // namespace

void QuantizeProblem::take_options_from(const QuantizeProblem& other) {
  max_sms = other.max_sms;
  pinned = other.pinned;
  dependent_launch = other.dependent_launch;
}

bool QuantizeProblem::is_aligned_when_packed(const Form& form) const {
  return form.layout != Layout::strided &&
         line_length(form) * size_of(form.dtype) % kernels::kChunkBytes == 0;
}

ScaleShape scale_shape(Cover cover, std::int64_t m, std::int64_t n) {
  const std::int64_t row_blocks = ceil_div(m, kernels::kScaleBlock);
  const std::int64_t column_blocks = ceil_div(n, kernels::kScaleBlock);
  switch (cover) {
    case Cover::tensor: break;
    case Cover::row: return {m, 1};
    case Cover::column: return {1, n};
    case Cover::row_block: return {m, column_blocks};
    case Cover::column_block: return {row_blocks, n};
    case Cover::square_block: return {row_blocks, column_blocks};
  }
  return {1, 1};
}

void check_and_normalize(QuantizeProblem& problem) {
  check_types(problem);
  check_max_sms(problem.max_sms);
  problem.power_of_two |= problem.scale == DType::e8m0;
  if (problem.is_empty()) {
    for (Form* form : {&problem.in, &problem.out}) {
      *form = {form->dtype};
      form->aligned = problem.is_aligned_when_packed(*form);
    }
  } else {
    if (std::int64_t{problem.m} * problem.n > kMaxReach / problem.batch) {
      refuse("in is {} x {} x {} elements, which no memory can hold; split the call", problem.batch,
             problem.m, problem.n);
    }
    normalize_layout(problem.in, problem);
    normalize_layout(problem.out, problem);
    problem.in.aligned &= problem.is_aligned_when_packed(problem.in);
    const bool is_one_line = (problem.out.layout == Layout::row_major ? problem.m : problem.n) == 1;
    if (is_one_line) problem.out.aligned &= problem.is_aligned_when_packed(problem.out);
  }

  // Where two covers give their scales one shape, they mean the same.
  if (problem.cover == Cover::column && problem.n == 1) {
    if (problem.batch == 1) problem.cover = Cover::tensor;
    if (problem.m == 1) problem.cover = Cover::row;
  }
  if (problem.cover == Cover::tensor && problem.batch == 1 && problem.m == 1) problem.cover = Cover::row;
}

}  // namespace jitgemm::ops::quantize
