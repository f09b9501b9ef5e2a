// The C functions of fused_moe(), route() and permute_weights().
#include <jitgemm/fused_moe.hpp>
#include <jitgemm/permute_weights.hpp>
#include <jitgemm/route.hpp>

#include "capi/call.hpp"
#include "capi/values.hpp"

namespace jitgemm::capi {
namespace {

// Masks are passed on as they are.
static_assert(JITGEMM_SHARED_LOAD_A == memory_operation::kSharedLoadA);
static_assert(JITGEMM_SHARED_LOAD_B == memory_operation::kSharedLoadB);
static_assert(JITGEMM_GLOBAL_LOAD_A == memory_operation::kGlobalLoadA);
static_assert(JITGEMM_GLOBAL_LOAD_B == memory_operation::kGlobalLoadB);
static_assert(JITGEMM_SHARED_STORE_A == memory_operation::kSharedStoreA);
static_assert(JITGEMM_SHARED_STORE_B == memory_operation::kSharedStoreB);
static_assert(JITGEMM_GLOBAL_STORE_OUT == memory_operation::kGlobalStoreOut);

WeightOrder to_order(const Name& name, jitgemm_weight_order value, WeightOrder otherwise) {
  using enum WeightOrder;
  return to_enum(name, value, "jitgemm_weight_order", {otherwise, plain, permuted_16, permuted_32});
}

ExpertWeights to_weights(const Name& name, const jitgemm_expert_weights& given) {
  return {.values = to_view(name / "values", given.values),
          .scale = to_scale(name / "scale", given.scale),
          .bias = to_view(name / "bias", given.bias),
          .smooth = to_view(name / "smooth", given.smooth),
          .order = to_order(name / "order", given.order, WeightOrder::plain)};
}

Schedule to_schedule(const jitgemm_fused_moe_arguments& given) {
  const auto masks = to_span("sequence", given.sequence, given.sequence_count);
  Schedule schedule{.sequence = {masks.begin(), masks.end()}};
  if (given.interleave != nullptr) schedule.interleave = *given.interleave != 0;
  return schedule;
}

FusedMoe to_fused_moe(const jitgemm_fused_moe_arguments& given) {
  using enum Gating;
  using enum MoeActivation;
  using enum Combine;
  return {.x = to_view("x", given.x),
          .x_scale = to_scale("x_scale", given.x_scale),
          .w1 = to_weights("w1", given.w1),
          .w2 = to_weights("w2", given.w2),
          .ids = to_view("ids", given.ids),
          .weights = to_view("weights", given.weights),
          .out = to_view("out", given.out),
          .gating = to_enum("gating", given.gating, "jitgemm_gating", {stacked, interleaved, gate_only}),
          .activation = to_enum("activation", given.activation, "jitgemm_moe_activation",
                                {silu, gelu, gelu_tanh, relu2, clamped_swiglu, step_swiglu}),
          .clamp = to_clamp(given.clamp),
          .expert_map = to_view("expert_map", given.expert_map),
          .weight_on_input = given.weight_on_input != 0,
          .combine = to_enum("combine", given.combine, "jitgemm_combine", {ordered, atomic, atomic_f32}),
          .schedule = to_schedule(given)};
}

Route to_route(const jitgemm_route_arguments& given) {
  using enum Scoring;
  return {.logits = to_view("logits", given.logits),
          .ids = to_view("ids", given.ids),
          .weights = to_view("weights", given.weights),
          .scoring = to_enum("scoring", given.scoring, "jitgemm_scoring", {softmax, sigmoid}),
          .bias = to_view("bias", given.bias),
          .groups = given.groups != 0 ? to_int("groups", given.groups) : 1,
          .kept_groups = given.kept_groups != 0 ? to_int("kept_groups", given.kept_groups) : 1,
          .renormalize = given.renormalize != 0,
          .factor = value_or(given.factor, 1.0F)};
}

PermuteWeights to_permute_weights(const jitgemm_permute_weights_arguments& given) {
  return {.in = to_view("in", given.in),
          .out = to_view("out", given.out),
          .order = to_order("order", given.order, WeightOrder::permuted_16),
          .inverse = given.inverse != 0};
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

jitgemm_status jitgemm_fused_moe(const jitgemm_fused_moe_arguments* arguments, const jitgemm_launch* launch,
                                 const jitgemm_options* options) {
  return queue(jitgemm::fused_moe, to_fused_moe, arguments, launch, options);
}

jitgemm_status jitgemm_fused_moe_problem(const jitgemm_fused_moe_arguments* arguments,
                                         const jitgemm_options* options, char** json) {
  return pose(to_fused_moe, arguments, options, json);
}

jitgemm_status jitgemm_route(const jitgemm_route_arguments* arguments, const jitgemm_launch* launch,
                             const jitgemm_options* options) {
  return queue(jitgemm::route, to_route, arguments, launch, options);
}

jitgemm_status jitgemm_route_problem(const jitgemm_route_arguments* arguments, const jitgemm_options* options,
                                     char** json) {
  return pose(to_route, arguments, options, json);
}

jitgemm_status jitgemm_permute_weights(const jitgemm_permute_weights_arguments* arguments,
                                       const jitgemm_launch* launch, const jitgemm_options* options) {
  return queue(jitgemm::permute_weights, to_permute_weights, arguments, launch, options);
}

jitgemm_status jitgemm_permute_weights_problem(const jitgemm_permute_weights_arguments* arguments,
                                               const jitgemm_options* options, char** json) {
  return pose(to_permute_weights, arguments, options, json);
}
