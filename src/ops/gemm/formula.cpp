#include "ops/gemm/formula.hpp"

#include <fmt/format.h>

#include "ops/gemm/custom_body.hpp"
#include "ops/gemm/design.hpp"
#include "ops/gemm/spelling.hpp"

namespace jitgemm::ops::gemm {
namespace {

using Role = FormulaOperand::Role;

std::string_view sum_name(const GemmProblem& problem, std::size_t product) {
  return !problem.is_dual() ? "acc" : product == 0 ? "gate" : "up";
}

const std::string& callers_name(const GemmProblem& problem, const FormulaOperand& operand) {
  const CustomText& text = *problem.custom_text;
  return (operand.role == Role::custom_input    ? text.inputs
          : operand.role == Role::custom_scalar ? text.scalars
                                                : text.outputs)
      .at(operand.index);
}

bool is_custom(const FormulaOperand& operand) { return operand.role >= Role::custom_input; }

std::string name_of(const GemmProblem& problem, const FormulaOperand& operand) {
  const std::string prefix = problem.is_dual() ? fmt::format("{}_", sum_name(problem, operand.index)) : "";
  switch (operand.role) {
    case Role::a_scale: return "a_scale";
    case Role::b_scale: return prefix + "b_scale";
    case Role::alpha: return prefix + "alpha";
    case Role::beta: return prefix + "beta";
    case Role::c: return prefix + "c";
    case Role::bias: return prefix + "bias";
    case Role::product_out: return prefix + "out";
    case Role::clamp_limit: return "limit";
    case Role::clamp_alpha: return "alpha";
    case Role::clamp_beta: return "beta";
    default: return "custom_" + callers_name(problem, operand);
  }
}

std::string kind_of(const FormulaOperand& operand, const Design& design) {
  if (!operand.form.present()) return "Scalar";
  return fmt::format("{}<{}{}>", operand.is_output() ? "Output" : "Input",
                     spell(design.over_output(operand.form)),
                     operand.role == Role::c ? ", /*follows beta=*/true" : "");
}

std::string parameter(const FormulaOperand& operand, std::string_view name) {
  return fmt::format(", float{} {}", operand.is_output() ? "&" : "", name);
}

std::string_view sum_parameters(const GemmProblem& problem) {
  return problem.is_dual() ? "float gate, float up" : "float acc";
}

/// Each step names its rounding, so that every kernel of a family gives the same bits.
std::string product_steps(const GemmProblem& problem, std::size_t product) {
  const std::string_view sum = sum_name(problem, product);
  std::string steps;
  std::string factor;
  for (const FormulaOperand& operand : formula_operands(problem)) {
    if (operand.role > Role::product_out || (operand.role != Role::a_scale && operand.index != product))
      continue;
    const std::string name = name_of(problem, operand);
    switch (operand.role) {
      case Role::beta: factor = name; break;
      case Role::c:
        steps += fmt::format("    {0} = ptx::multiply_add({1}, {2}, {0});\n", sum, factor, name);
        break;
      case Role::bias: steps += fmt::format("    {} += {};\n", sum, name); break;
      case Role::product_out: steps += fmt::format("    {} = {};\n", name, sum); break;
      default: steps += fmt::format("    {0} = ptx::multiply({0}, {1});\n", sum, name);
    }
  }
  if (problem.rounds_products) {
    const Form& own = problem.products.at(product).out;
    const DType type = own.present()                    ? own.dtype
                       : size_of(problem.out.dtype) > 1 ? problem.out.dtype
                                                        : DType::bf16;
    steps += fmt::format("    {0} = rounded_to<{1}>({0});\n", sum, spell(type));
  }
  return steps;
}

std::string result_of(const GemmProblem& problem) {
  if (problem.clamps) return "clamped_swiglu(gate, up, limit, alpha, beta)";
  std::string value(sum_name(problem, 0));
  if (problem.activation != Activation::none) value = fmt::format("{}({})", spell(problem.activation), value);
  if (!problem.custom_text) return problem.is_dual() ? value + " * up" : value;

  std::string call =
      fmt::format("epilogue(at.row, at.column, at.batch, {}{}", value, problem.is_dual() ? ", up" : "");
  for (const FormulaOperand& operand : formula_operands(problem)) {
    if (is_custom(operand)) call += ", " + name_of(problem, operand);
  }
  return call + ")";
}

std::string custom_signature(const GemmProblem& problem) {
  std::string text = fmt::format("JITGEMM_DEVICE float epilogue(int row, int column, int batch, {}",
                                 sum_parameters(problem));
  for (const FormulaOperand& operand : formula_operands(problem)) {
    if (is_custom(operand)) text += parameter(operand, callers_name(problem, operand));
  }
  return text + ")";
}

}  // namespace

std::vector<FormulaOperand> formula_operands(const GemmProblem& problem) {
  std::vector<FormulaOperand> operands;
  const auto add_view = [&](Role role, std::size_t index, const Form& form) {
    // Block scales are applied in the main loop.
    if (form.present() && form.layout != Layout::blocks)
      operands.push_back({role, static_cast<std::uint8_t>(index), form});
  };
  const auto add_scalar = [&](Role role, std::size_t index) {
    operands.push_back({role, static_cast<std::uint8_t>(index)});
  };

  add_view(Role::a_scale, 0, problem.a_scale);
  for (std::size_t i = 0; i < problem.present_products().size(); ++i) {
    const Product& product = problem.products.at(i);
    add_view(Role::b_scale, i, product.b_scale);
    if (product.has_alpha) add_scalar(Role::alpha, i);
    if (product.c.present()) add_scalar(Role::beta, i);
    add_view(Role::c, i, product.c);
    add_view(Role::bias, i, product.bias);
    add_view(Role::product_out, i, product.out);
  }
  if (problem.clamps) {
    for (const Role role : {Role::clamp_limit, Role::clamp_alpha, Role::clamp_beta}) add_scalar(role, 0);
  }
  for (std::size_t i = 0; i < kMaxCustomInputs; ++i)
    add_view(Role::custom_input, i, problem.custom.inputs.at(i));
  for (std::size_t i = 0; i < problem.custom.scalars; ++i) add_scalar(Role::custom_scalar, i);
  for (std::size_t i = 0; i < kMaxCustomOutputs; ++i)
    add_view(Role::custom_output, i, problem.custom.outputs.at(i));
  return operands;
}

bool has_formula(const GemmProblem& problem) {
  const bool converts = problem.a.dtype == DType::i8 && problem.out.dtype != DType::i32;
  return converts || problem.is_dual() || problem.activation != Activation::none || problem.custom_text ||
         !formula_operands(problem).empty();
}

std::string formula_source(const GemmProblem& problem, const Design& design) {
  if (!has_formula(problem)) return {};
  std::vector<std::string> kinds;
  std::string parameters(sum_parameters(problem));
  for (const FormulaOperand& operand : formula_operands(problem)) {
    kinds.push_back("\n      " + kind_of(operand, design));
    parameters += parameter(operand, name_of(problem, operand));
  }
  std::string steps;
  for (std::size_t i = 0; i < problem.present_products().size(); ++i) steps += product_steps(problem, i);
  return fmt::format(
      "{}struct Formula {{\n"
      "  using Operands = OperandList<{}>;\n\n"
      "  JITGEMM_DEVICE static float apply(Position at, {}) {{\n"
      "{}    return {};\n"
      "  }}\n"
      "}};\n\n",
      problem.custom_text ? custom_signature(problem) + ";\n\n" : "", fmt::join(kinds, ","), parameters,
      steps, result_of(problem));
}

std::string custom_source(const GemmProblem& problem) {
  if (!problem.custom_text) return {};
  return fmt::format("\n{} {}", custom_signature(problem), custom_body(problem.custom_text->code));
}

}  // namespace jitgemm::ops::gemm
