// From a problem to the keys of a problem file.
#include "ops/gemm/json.hpp"
#include "ops/gemm/json_keys.hpp"
#include "ops/gemm/rules.hpp"

namespace jitgemm::ops::gemm {
namespace {

const JsonForm& json_form_of(const GemmKey& problem) {
  if (problem.is_grouped) return kGroupedJsonForm;
  return problem.is_dual() ? kDualJsonForm : kJsonForm;
}

void write_sizes(const GemmProblem& problem, Fields& fields) {
  fields.set("m", problem.m);
  fields.set("n", problem.n);
  fields.set("k", problem.k);
  if (problem.is_grouped) {
    fields.set("mode", problem.grouping);
    fields.set("groups", problem.batch);
    fields.set("rows", problem.expected_rows);
    fields.set_unless("alignment", problem.alignment, usual_alignment(problem));
  } else {
    fields.set_unless("batch", problem.batch, 1);
    fields.set_unless("a_batch", problem.a_batch, problem.batch);
    fields.set_unless("b_batch", problem.b_batch, problem.batch);
  }
}

void write_matrices(const GemmProblem& problem, Fields& fields) {
  const Form& b = problem.products[0].b;
  fields.set("dtype", problem.a.dtype);
  fields.set_unless("b_dtype", b.dtype, problem.a.dtype);
  fields.set("out", problem.out.dtype);
  fields.set("layout", layouts(problem.a.layout, b.layout));
  if (problem.is_dual()) fields.set_unless("up_b_layout", problem.products[1].b.layout, b.layout);
  fields.set_unless("out_layout", problem.out.layout, kN);
  for (const Slot slot : kOverOutput) {
    const Form& form = form_of(problem, slot);
    if (!form.present()) continue;
    fields.set(operand_name(problem, slot), form.dtype);
    fields.set_unless(key_of(problem, slot, "layout"), form.layout, default_form(problem, slot.role).layout);
  }
}

void write_scales(const GemmProblem& problem, Fields& fields) {
  const Form& a = problem.a_scale;
  const Form& b = problem.products[0].b_scale;
  const Form& up = problem.products[1].b_scale;
  if (a.block == 1 && b.block == kernels::kScaleBlock) {
    fields.set("scaling", Scaling::blocks);
    fields.set_unless("a_scale", a.dtype, DType::f32);
    fields.set_unless("b_scale", b.dtype, DType::f32);
  } else {
    if (a.present()) fields.set("a_scale", a.dtype);
    if (b.present()) fields.set("b_scale", b.dtype);
    fields.set_unless<int>("a_block", a.block, 0);
    fields.set_unless<int>("b_block", b.block, 0);
  }
  if (up.layout == Layout::per_column) fields.set("up_b_scale", up.dtype);
  if (problem.out_scale.present()) {
    fields.set("out_scale", problem.out_scale.dtype);
    fields.set_unless("power_of_two", problem.power_of_two, problem.out_scale.dtype == DType::e8m0);
  }
}

void write_options(const GemmProblem& problem, Fields& fields) {
  const GemmProblem usual;
  const auto [m, n, k] = problem.specialize;
  fields.set_unless("math", problem.math, usual.math);
  fields.set_unless("specialize", (m ? kBitM : 0) | (n ? kBitN : 0) | (k ? kBitK : 0),
                    default_specialization(fields));
  write_product_options(problem, fields);
}

}  // namespace

std::string to_json(const GemmProblem& problem) {
  Fields fields(json_form_of(problem));
  write_sizes(problem, fields);
  write_matrices(problem, fields);
  write_scales(problem, fields);

  GemmProblem packed = problem;
  assume_packed(packed);
  check_and_normalize(packed);
  for (const Slot slot : Slots(problem)) {
    const Form& form = form_of(problem, slot);
    if (!slot.is_custom() && form != form_of(packed, slot))
      fields.set(key_of(problem, slot, "aligned"), form.aligned);
  }
  write_custom(problem, packed, fields);

  fields.set_unless("alpha", problem.products[0].has_alpha, false);
  fields.set_unless("up_alpha", problem.products[1].has_alpha, false);
  fields.set_unless("activation", problem.activation, default_activation(problem));
  fields.set_unless("clamp", problem.clamps, false);
  fields.set_unless("round_products", problem.rounds_products, false);
  write_options(problem, fields);
  return fields.to_json();
}

}  // namespace jitgemm::ops::gemm
