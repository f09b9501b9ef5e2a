#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/gemm/matrix.hpp"
#include "ops/gemm/rules.hpp"

namespace jitgemm::ops::gemm {
namespace {

void normalize(Form& form, const Matrix& matrix, bool is_empty) {
  if (is_empty || matrix.rows == 0 || matrix.columns == 0) {
    form = {form.dtype, matrix.usual, true};  // Nothing is read, so every form is as good.
    return;
  }
  const bool has_unusual_lines_of_one =
      has_lines(form) && form.layout != matrix.usual && matrix.length(form) == 1;
  if (has_unusual_lines_of_one && !form.aligned) {
    form.layout = matrix.usual;
    form.aligned = matrix.is_aligned_when_packed(form);
  } else if (!has_lines(form) || (matrix.whole_lines && !matrix.lines_end_aligned(form))) {
    // With nothing between its lines, the other layout would be read as a contiguous vector.
    if (has_unusual_lines_of_one) form.layout = Layout::strided;
    form.aligned = false;
  }
}

void count_grouped_matrices(GemmProblem& problem) {
  problem.a_batch = problem.grouping == Grouping::counts ? problem.batch : 1;
  problem.b_batch = problem.groups_rows() ? problem.batch : 1;
}

void normalize_groups(GemmProblem& problem) {
  if (problem.alignment == 0) problem.alignment = usual_alignment(problem);
  const bool shares_rows = problem.grouping != Grouping::counts;
  if (!shares_rows) problem.alignment = 1;
  const std::int64_t rows = std::max(problem.groups_depth() ? problem.k : problem.m, 1);
  std::int64_t expected = problem.expected_rows;
  if (expected == 0) expected = shares_rows ? ceil_div(rows, std::max(problem.batch, 1)) : rows;
  problem.expected_rows = static_cast<std::int32_t>(std::min(expected, rows));
}

}  // namespace

void GemmKey::take_options_from(const GemmKey& other) {
  max_sms = other.max_sms;
  math = other.math;
  engine = other.engine;
  specialize = other.specialize;
  batch_invariant = other.batch_invariant;
  constant_weights = other.constant_weights;
  dependent_launch = other.dependent_launch;
  fast_accumulation = other.fast_accumulation;
  config = other.config;
}

bool GemmKey::operator==(const GemmKey& other) const { return std::memcmp(this, &other, sizeof(other)) == 0; }

void assume_packed(GemmProblem& problem) {
  if (problem.is_grouped) count_grouped_matrices(problem);
  for (const Slot slot : Slots(problem)) {
    Form& form = form_of(problem, slot);
    if (is_matrix(form)) form.aligned = matrix_of(problem, slot).is_aligned_when_packed(form);
  }
}

void check_and_normalize(GemmProblem& problem) {
  const Slots slots(problem);
  if (problem.is_grouped) count_grouped_matrices(problem);
  check_rules(problem, slots);

  if (problem.is_grouped) normalize_groups(problem);
  if (problem.batch == 0 || (problem.k == 0 && !problem.is_grouped))
    problem.a_batch = problem.b_batch = problem.batch;
  for (const Slot slot : slots) {
    Form& form = form_of(problem, slot);
    if (is_matrix(form)) normalize(form, matrix_of(problem, slot), problem.is_empty());
    if (slot.role == Role::bias && problem.m == 1 && problem.n == 1) form.layout = Layout::per_column;
  }
  if (problem.is_dual() && problem.custom.text != Digest{}) problem.activation = Activation::none;
  problem.power_of_two =
      problem.out_scale.present() && (problem.power_of_two || problem.out_scale.dtype == DType::e8m0);
  if (problem.a.dtype != DType::f32) problem.math = Math::exact;
  problem.fast_accumulation &= is_fp8(problem.a.dtype) && !problem.has_block_scales();
  problem.constant_weights &= problem.dependent_launch;
}

GemmProblem family_of(const GemmProblem& problem) {
  GemmProblem family = problem;
  if (!problem.specialize.m) family.m = 1;
  if (!problem.specialize.n) family.n = 1;
  if (!problem.specialize.k) family.k = 1;
  const bool is_batched = problem.batch > 1 || problem.is_grouped || problem.routing.picks_experts;
  family.batch = family.a_batch = family.b_batch = is_batched ? 2 : 1;
  if (problem.is_grouped) family.alignment = family.expected_rows = 1;
  family.routing.gathered_rows = std::min(problem.routing.gathered_rows, 1);
  return family;
}

}  // namespace jitgemm::ops::gemm
