#include "ops/route/call.hpp"

#include <cmath>

#include "base/error.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::route {
namespace {

kernels::TokenRows rows_of(const CheckedView& view) { return {view.data, view.stride(1), view.stride(0)}; }

void check_output(const CheckedView& output, DType dtype, const CheckedView& logits) {
  if (output.dtype != dtype)
    refuse("{} is {}, but must be {}", output.name, name_of(output.dtype), name_of(dtype));
  if (output.shape.size() != 2 || output.size(1) != logits.size(1)) {
    refuse("{} has shape {}, but logits has shape {}, so it must be [{}, top k]", output.name,
           to_string(output.shape), to_string(logits.shape), logits.size(1));
  }
  refuse_self_overlap(output);
  refuse_overlap(output, logits);
}

}  // namespace

void RouteProblem::check_and_normalize() {
  if (!is_real(logits)) refuse("logits is {}, but must be bf16, f16 or f32", name_of(logits));
  if (!is_real(bias)) refuse("bias is {}, but must be bf16, f16 or f32", name_of(bias));
  if (scoring != Scoring::softmax && scoring != Scoring::sigmoid)
    refuse("scoring is {}, but must be softmax or sigmoid", static_cast<int>(scoring));
  if (groups < 1 || groups > kernels::kMaxExpertGroups || experts % groups != 0) {
    refuse("groups is {}, but must be from 1 to {}, and divide the {} experts", groups,
           kernels::kMaxExpertGroups, experts);
  }
  if (kept_groups < 1 || kept_groups > groups)
    refuse("kept_groups is {}, but must be from 1 to groups, which is {}", kept_groups, groups);
  if (kept_groups == groups) groups = kept_groups = 1;
  if (const std::int32_t offered = experts / groups * kept_groups; topk > offered) {
    refuse("top k is {}, but there are only {} experts{} to choose from", topk, offered,
           groups > 1 ? " in the kept groups" : "");
  }
}

std::string RouteProblem::family() const {
  RouteProblem family = *this;
  family.tokens = 1;
  family.launch = {};
  return "route" + bytes_of(family);
}

std::vector<Operand> RouteProblem::operands() const {
  std::vector<Operand> list{packed_operand("logits", logits, {tokens, experts}),
                            packed_operand("ids", DType::i32, {tokens, topk}, true),
                            packed_operand("weights", DType::f32, {tokens, topk}, true)};
  if (has_bias) list.push_back(packed_operand("bias", bias, {experts}));
  return list;
}

Call analyze(const Route& operation, const Options& options) {
  const CheckedView logits("logits", operation.logits, 2);
  const CheckedView ids("ids", operation.ids, 2);
  const CheckedView weights("weights", operation.weights, 2);
  if (logits.shape.size() != 2)
    refuse("logits has shape {}, but must be [tokens, experts]; merge its leading axes",
           to_string(logits.shape));
  check_output(ids, DType::i32, logits);
  check_output(weights, DType::f32, logits);
  if (weights.shape != ids.shape)
    refuse("weights has shape {}, but must have the shape of ids, {}", to_string(weights.shape),
           to_string(ids.shape));
  refuse_overlap(weights, ids);
  if (!std::isfinite(operation.factor)) refuse("factor is {}, but must be finite", operation.factor);

  Call call{{.tokens = static_cast<std::int32_t>(logits.size(1)),
             .experts = static_cast<std::int32_t>(logits.size(0)),
             .topk = static_cast<std::int32_t>(ids.size(0)),
             .groups = operation.groups,
             .kept_groups = operation.kept_groups,
             .launch = LaunchChoices::of(options),
             .logits = logits.dtype,
             .scoring = operation.scoring,
             .has_bias = is_given(operation.bias),
             .renormalizes = operation.renormalize},
            {rows_of(logits),
             {},
             rows_of(ids),
             rows_of(weights),
             static_cast<std::uint32_t>(logits.size(1)),
             operation.factor}};
  if (call.problem.has_bias) {
    const CheckedView bias("bias", operation.bias, 1);
    if (bias.shape != Dims{logits.size(0)})
      refuse("bias has shape {}, but must have one value for each expert: [{}]", to_string(bias.shape),
             logits.size(0));
    refuse_overlap(ids, bias);
    refuse_overlap(weights, bias);
    call.problem.bias = bias.dtype;
    call.params.bias = rows_of(bias);
  }
  call.problem.check_and_normalize();
  return call;
}

}  // namespace jitgemm::ops::route
