// The public functions of route(), permute_weights() and mla_append(), which have one kernel each.
#include <array>

#include <jitgemm/mla.hpp>
#include <jitgemm/permute_weights.hpp>
#include <jitgemm/plan.hpp>
#include <jitgemm/route.hpp>

#include "ops/mla/append_plan.hpp"
#include "ops/permute/plan.hpp"
#include "ops/route/plan.hpp"
#include "runtime/call.hpp"

namespace jitgemm {
namespace {

using ops::SingleKernelProblem;
using ops::mla::AppendPlan;
using ops::permute::PermutePlan;
using ops::route::RoutePlan;

std::array<runtime::NamedPointer, 4> pointers_of(const ops::route::Call& call) {
  return {{{"ids", call.params.ids.data},
           {"weights", call.params.weights.data},
           {"logits", call.params.logits.data},
           {"bias", call.params.bias.data}}};
}

std::array<runtime::NamedPointer, 2> pointers_of(const ops::permute::Call& call) {
  const bool inverse = call.problem.inverse;
  return {{{inverse ? "out" : "in", call.plain.data}, {inverse ? "in" : "out", call.permuted.data}}};
}

std::array<runtime::NamedPointer, 5> pointers_of(const ops::mla::AppendCall& call) {
  return {{{"slots", call.params.slots.data},
           {"cache", call.params.cache.data},
           {"latent", call.params.latent.data},
           {"rope", call.params.rope.data},
           {"cache_scale", call.params.cache_scale.device}}};
}

template <class ItsPlan, class Call>
Problem problem_of(const Call& call) {
  return handle<Problem>(std::make_shared<SingleKernelProblem<ItsPlan>>(call.problem));
}

template <class ItsPlan, class Call>
void plan_and_run(const Call& call, const Launch& launch, const Options& options) {
  runtime::plan_and_run<ItsPlan, decltype(call.problem)>(call, pointers_of(call), problem_of<ItsPlan, Call>,
                                                         launch, options);
}

template <class ItsPlan, class Call>
void run_planned(const runtime::Plan& plan, const Call& call, const Launch& launch) {
  runtime::run_planned<ItsPlan, decltype(call.problem)>(plan, call, pointers_of(call),
                                                        problem_of<ItsPlan, Call>, launch);
}

}  // namespace

Problem problem(const Route& operation, const Options& options) {
  return problem_of<RoutePlan>(ops::route::analyze(operation, options));
}

void route(const Route& operation, const Launch& launch, const Options& options) {
  plan_and_run<RoutePlan>(ops::route::analyze(operation, options), launch, options);
}

void Plan::run(const Route& operation, const Launch& launch) const {
  run_planned<RoutePlan>(*state_, ops::route::analyze(operation, {}), launch);
}

Problem problem(const PermuteWeights& operation, const Options& options) {
  return problem_of<PermutePlan>(ops::permute::analyze(operation, options));
}

void permute_weights(const PermuteWeights& operation, const Launch& launch, const Options& options) {
  plan_and_run<PermutePlan>(ops::permute::analyze(operation, options), launch, options);
}

void Plan::run(const PermuteWeights& operation, const Launch& launch) const {
  run_planned<PermutePlan>(*state_, ops::permute::analyze(operation, {}), launch);
}

Problem problem(const MlaAppend& operation, const Options& options) {
  return problem_of<AppendPlan>(ops::mla::analyze(operation, options));
}

void mla_append(const MlaAppend& operation, const Launch& launch, const Options& options) {
  plan_and_run<AppendPlan>(ops::mla::analyze(operation, options), launch, options);
}

void Plan::run(const MlaAppend& operation, const Launch& launch) const {
  run_planned<AppendPlan>(*state_, ops::mla::analyze(operation, {}), launch);
}

}  // namespace jitgemm
