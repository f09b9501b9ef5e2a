// The C functions of gemm(), grouped_gemm(), dual_gemm() and split().
#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/gemm.hpp>
#include <jitgemm/grouped_gemm.hpp>

#include "capi/call.hpp"
#include "capi/values.hpp"

namespace jitgemm::capi {
namespace {

Activation to_activation(const Name& name, jitgemm_activation value, Activation otherwise) {
  using enum Activation;
  return to_enum(name, value, "jitgemm_activation", {otherwise, none, relu, relu6, gelu, gelu_tanh, silu});
}

Output to_operand(const Name& name, const jitgemm_tensor& tensor) { return to_view(name, tensor); }
Scalar to_operand(const Name& name, const jitgemm_scalar& scalar) {
  return to_scalar(name, scalar).value_or(0);
}

template <class Value, class Given>
std::vector<Named<Value>> to_operands(const Name& name, const Given* first, std::size_t count) {
  std::vector<Named<Value>> operands;
  for (const Given& given : to_span(name, first, count)) {
    const Name element = name[operands.size()];
    operands.push_back({required(element / "name", given.name), to_operand(element / "value", given.value)});
  }
  return operands;
}

CustomEpilogue to_custom(const Name& name, const jitgemm_custom_epilogue& given) {
  return {.code = given.code != nullptr ? given.code : "",
          .inputs = to_operands<Input>(name / "inputs", given.inputs, given.input_count),
          .scalars = to_operands<Scalar>(name / "scalars", given.scalars, given.scalar_count),
          .outputs = to_operands<Output>(name / "outputs", given.outputs, given.output_count)};
}

Epilogue to_epilogue(const Name& name, const jitgemm_epilogue& given) {
  return {.alpha = to_scalar(name / "alpha", given.alpha).value_or(1),
          .beta = to_scalar(name / "beta", given.beta),
          .c = to_view(name / "c", given.c),
          .bias = to_view(name / "bias", given.bias),
          .activation = to_activation(name / "activation", given.activation, Activation::none),
          .custom = to_custom(name / "custom", given.custom)};
}

Branch to_branch(const Name& name, const jitgemm_branch& given) {
  return {.b = to_view(name / "b", given.b),
          .b_scale = to_scale(name / "b_scale", given.b_scale),
          .alpha = to_scalar(name / "alpha", given.alpha).value_or(1),
          .beta = to_scalar(name / "beta", given.beta),
          .c = to_view(name / "c", given.c),
          .bias = to_view(name / "bias", given.bias),
          .out = to_view(name / "out", given.out)};
}

/// The scalars are those of `both`, since a host one must keep the caller's pointer.
jitgemm_branch from_half(const Branch& half, const jitgemm_branch& both) {
  return {.b = from_view(half.b),
          .b_scale = from_scale(half.b_scale),
          .alpha = both.alpha,
          .beta = both.beta,
          .c = from_view(half.c),
          .bias = from_view(half.bias),
          .out = from_view(half.out)};
}

Gemm to_gemm(const jitgemm_gemm_arguments& given) {
  return {.a = to_view("a", given.a),
          .b = to_view("b", given.b),
          .out = to_view("out", given.out),
          .epilogue = to_epilogue("epilogue", given.epilogue),
          .a_scale = to_scale("a_scale", given.a_scale),
          .b_scale = to_scale("b_scale", given.b_scale),
          .out_scale = to_scale("out_scale", given.out_scale)};
}

GroupedGemm to_grouped_gemm(const jitgemm_grouped_gemm_arguments& given) {
  using enum Grouping;
  return {.a = to_view("a", given.a),
          .b = to_view("b", given.b),
          .out = to_view("out", given.out),
          .grouping = to_enum("grouping", given.grouping, "jitgemm_grouping", {ids, offsets, counts, depth}),
          .groups = to_view("groups", given.groups),
          .epilogue = to_epilogue("epilogue", given.epilogue),
          .a_scale = to_scale("a_scale", given.a_scale),
          .b_scale = to_scale("b_scale", given.b_scale),
          .out_scale = to_scale("out_scale", given.out_scale),
          .alignment = to_int("alignment", given.alignment),
          .expected_rows = to_int("expected_rows", given.expected_rows)};
}

DualGemm to_dual_gemm(const jitgemm_dual_gemm_arguments& given) {
  return {.a = to_view("a", given.a),
          .gate = to_branch("gate", given.gate),
          .up = to_branch("up", given.up),
          .out = to_view("out", given.out),
          .activation = to_activation("activation", given.activation, Activation::silu),
          .clamp = to_clamp(given.clamp),
          .round_products = given.round_products != 0,
          .a_scale = to_scale("a_scale", given.a_scale),
          .out_scale = to_scale("out_scale", given.out_scale),
          .custom = to_custom("custom", given.custom)};
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

jitgemm_status jitgemm_gemm(const jitgemm_gemm_arguments* arguments, const jitgemm_launch* launch,
                            const jitgemm_options* options) {
  return queue(jitgemm::gemm, to_gemm, arguments, launch, options);
}

jitgemm_status jitgemm_gemm_problem(const jitgemm_gemm_arguments* arguments, const jitgemm_options* options,
                                    char** json) {
  return pose(to_gemm, arguments, options, json);
}

jitgemm_status jitgemm_grouped_gemm(const jitgemm_grouped_gemm_arguments* arguments,
                                    const jitgemm_launch* launch, const jitgemm_options* options) {
  return queue(jitgemm::grouped_gemm, to_grouped_gemm, arguments, launch, options);
}

jitgemm_status jitgemm_grouped_gemm_problem(const jitgemm_grouped_gemm_arguments* arguments,
                                            const jitgemm_options* options, char** json) {
  return pose(to_grouped_gemm, arguments, options, json);
}

jitgemm_status jitgemm_dual_gemm(const jitgemm_dual_gemm_arguments* arguments, const jitgemm_launch* launch,
                                 const jitgemm_options* options) {
  return queue(jitgemm::dual_gemm, to_dual_gemm, arguments, launch, options);
}

jitgemm_status jitgemm_dual_gemm_problem(const jitgemm_dual_gemm_arguments* arguments,
                                         const jitgemm_options* options, char** json) {
  return pose(to_dual_gemm, arguments, options, json);
}

jitgemm_status jitgemm_split(const jitgemm_branch* both, jitgemm_pairing pairing, jitgemm_branch* gate,
                             jitgemm_branch* up) {
  return guarded([&] {
    using enum jitgemm::Pairing;
    const jitgemm_branch given = *required("both", both);
    required("gate", gate);
    required("up", up);
    const jitgemm::Branches halves = split(
        to_branch("both", given), to_enum("pairing", pairing, "jitgemm_pairing", {stacked, interleaved}));
    *gate = from_half(halves.gate, given);
    *up = from_half(halves.up, given);
  });
}
