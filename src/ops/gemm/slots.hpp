// The one list of the tensors that a problem may have, so that rules can be stated once for all of them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/gemm/call.hpp"

namespace jitgemm::ops::gemm {

enum class Role : std::uint8_t {
  a,
  b,
  out,
  c,
  bias,
  a_scale,
  b_scale,
  out_scale,
  product_out,
  custom_input,
  custom_output,
};

/// The place of a tensor in a problem and in a call.
struct Slot {
  Role role;
  std::uint8_t index;  ///< Of its product, or among the custom inputs or outputs.

  [[nodiscard]] bool is_custom() const { return role == Role::custom_input || role == Role::custom_output; }
  [[nodiscard]] bool is_output() const {
    return role == Role::out || role == Role::out_scale || role == Role::product_out ||
           role == Role::custom_output;
  }
  /// Whether the result may be written over it. Each element is then read before its place is written.
  [[nodiscard]] bool may_be(const Slot& output) const {
    if (role == Role::custom_input) return output.role == Role::out || output.role == Role::custom_output;
    return role == Role::c && (output.role == Role::out || output == Slot{Role::product_out, index});
  }
  bool operator==(const Slot&) const = default;
};

template <class SomeProblem>
auto& form_of(SomeProblem& problem, Slot slot) {
  switch (slot.role) {
    case Role::a: return problem.a;
    case Role::b: return problem.products[slot.index].b;
    case Role::c: return problem.products[slot.index].c;
    case Role::bias: return problem.products[slot.index].bias;
    case Role::a_scale: return problem.a_scale;
    case Role::b_scale: return problem.products[slot.index].b_scale;
    case Role::out_scale: return problem.out_scale;
    case Role::product_out: return problem.products[slot.index].out;
    case Role::custom_input: return problem.custom.inputs[slot.index];
    case Role::custom_output: return problem.custom.outputs[slot.index];
    case Role::out: break;
  }
  return problem.out;
}

template <class SomeCall>
auto& view_of(SomeCall& call, Slot slot) {
  switch (slot.role) {
    case Role::a: return call.a;
    case Role::b: return call.products[slot.index].b;
    case Role::c: return call.products[slot.index].c;
    case Role::bias: return call.products[slot.index].bias;
    case Role::a_scale: return call.a_scale;
    case Role::b_scale: return call.products[slot.index].b_scale;
    case Role::out_scale: return call.out_scale;
    case Role::product_out: return call.products[slot.index].out;
    case Role::custom_input: return call.custom_inputs[slot.index];
    case Role::custom_output: return call.custom_outputs[slot.index];
    case Role::out: break;
  }
  return call.out;
}

/// The slots that a problem fills, in the order of operands().
class Slots {
 public:
  static constexpr auto kBuiltIn = std::to_array<Slot>({{Role::a, 0},
                                                        {Role::b, 0},
                                                        {Role::out, 0},
                                                        {Role::c, 0},
                                                        {Role::bias, 0},
                                                        {Role::a_scale, 0},
                                                        {Role::b_scale, 0},
                                                        {Role::out_scale, 0},
                                                        {Role::product_out, 0},
                                                        {Role::b, 1},
                                                        {Role::c, 1},
                                                        {Role::bias, 1},
                                                        {Role::b_scale, 1},
                                                        {Role::product_out, 1}});
  static constexpr std::size_t kMost = kBuiltIn.size() + kMaxCustomInputs + kMaxCustomOutputs;

  explicit Slots(const GemmKey& problem) {
    // Unrolled, each form's place is a constant.
#pragma GCC unroll 16
    for (const Slot slot : kBuiltIn) add_if_present(problem, slot);
    for (std::uint8_t i = 0; i < kMaxCustomInputs && add_if_present(problem, {Role::custom_input, i});) ++i;
    for (std::uint8_t i = 0; i < kMaxCustomOutputs && add_if_present(problem, {Role::custom_output, i});) ++i;
  }

  [[nodiscard]] const Slot* begin() const { return slots_.data(); }
  [[nodiscard]] const Slot* end() const { return slots_.data() + count_; }

 private:
  bool add_if_present(const GemmKey& problem, Slot slot) {
    if (!form_of(problem, slot).present()) return false;
    slots_[count_++] = slot;
    return true;
  }

  std::array<Slot, kMost> slots_{};
  std::size_t count_ = 0;
};

/// What messages call the members that go with one B.
struct ProductNames {
  std::string_view b, b_scale, c, bias, out, alpha, beta;
};

const ProductNames& names_of_product(bool is_dual, std::size_t index);

/// The member of the caller's struct, such as "gate.bias". Custom operands have names of their own.
std::string_view argument_name(const GemmKey& problem, Slot slot);

/// The name in operands() and in problem files, such as "up_bias".
std::string_view operand_name(const GemmProblem& problem, Slot slot);

}  // namespace jitgemm::ops::gemm
