#include "ops/gemm/slots.hpp"

namespace jitgemm::ops::gemm {
namespace {

constexpr ProductNames kOnlyProduct = {"b", "b_scale",        "epilogue.c",   "epilogue.bias",
                                       "",  "epilogue.alpha", "epilogue.beta"};
constexpr std::array<ProductNames, 2> kBranches = {
    {{"gate.b", "gate.b_scale", "gate.c", "gate.bias", "gate.out", "gate.alpha", "gate.beta"},
     {"up.b", "up.b_scale", "up.c", "up.bias", "up.out", "up.alpha", "up.beta"}}};
constexpr std::array<ProductNames, 2> kOperands = {
    {{"b", "b_scale", "c", "bias", "gate_out", "alpha", "beta"},
     {"up_b", "up_b_scale", "up_c", "up_bias", "up_out", "up_alpha", "up_beta"}}};

std::string_view name_among(const ProductNames& names, Role role) {
  switch (role) {
    case Role::a: return "a";
    case Role::b: return names.b;
    case Role::c: return names.c;
    case Role::bias: return names.bias;
    case Role::a_scale: return "a_scale";
    case Role::b_scale: return names.b_scale;
    case Role::out_scale: return "out_scale";
    case Role::product_out: return names.out;
    case Role::custom_input: return "a custom input";
    case Role::custom_output: return "a custom output";
    case Role::out: break;
  }
  return "out";
}

}  // namespace

const ProductNames& names_of_product(bool is_dual, std::size_t index) {
  return is_dual ? kBranches[index] : kOnlyProduct;
}

std::string_view argument_name(const GemmKey& problem, Slot slot) {
  return name_among(names_of_product(problem.is_dual(), slot.is_custom() ? 0 : slot.index), slot.role);
}

std::string_view operand_name(const GemmProblem& problem, Slot slot) {
  if (slot.role == Role::custom_input) return problem.custom_text->inputs[slot.index];
  if (slot.role == Role::custom_output) return problem.custom_text->outputs[slot.index];
  return name_among(kOperands[slot.index], slot.role);
}

}  // namespace jitgemm::ops::gemm
