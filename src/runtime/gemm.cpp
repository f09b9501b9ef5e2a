// The public functions of gemm().
#include <array>

#include <jitgemm/gemm.hpp>
#include <jitgemm/plan.hpp>

#include "base/error.hpp"
#include "ops/gemm/plan.hpp"
#include "runtime/memo.hpp"

namespace jitgemm {
namespace {

using ops::gemm::Call;

std::array<runtime::NamedPointer, 10> pointers_of(const Call& call, const Launch& launch) {
  return {{{"out", call.out.data},
           {"a", call.a.data},
           {"b", call.products[0].b.data},
           {"epilogue.c", call.products[0].c.data},
           {"epilogue.bias", call.products[0].bias.data},
           {"a_scale", call.a_scale.data},
           {"b_scale", call.products[0].b_scale.data},
           {"epilogue.alpha", call.products[0].alpha.device},
           {"epilogue.beta", call.products[0].beta.device},
           {"the workspace", launch.workspace.data}}};
}

void run_call(const runtime::Plan& plan, const runtime::Site& site, const Call& call, const Launch& launch) {
  plan.run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    static_cast<const ops::gemm::GemmPlan&>(*plan.operation).bind(call, scratch, steps);
  });
}

}  // namespace

Problem problem(const Gemm& operation, const Options& options) {
  return Problem(ops::gemm::make_problem(ops::gemm::analyze(operation, options).problem));
}

void gemm(const Gemm& operation, const Launch& launch, const Options& options) {
  const Call call = ops::gemm::analyze(operation, options);
  if (call.problem.is_empty()) return;
  runtime::State& state = runtime::state_of(options.runtime);
  const runtime::Site site(state.services().driver(), launch.stream, pointers_of(call, launch));
  const runtime::Plan& plan = runtime::PlanMemo<ops::gemm::ProblemKey>::find(
      state, site, call.problem, [&] { return Problem(ops::gemm::make_problem(call.problem)); });
  run_call(plan, site, call, launch);
}

void gemm(const Input& a, const Input& b, const Output& out, const Launch& launch, const Options& options) {
  gemm(Gemm{.a = a, .b = b, .out = out}, launch, options);
}

void Plan::run(const Gemm& operation, const Launch& launch) const {
  const ops::gemm::GemmProblem* planned = ops::gemm::as_gemm(state_->problem.definition());
  if (planned == nullptr) refuse("the plan is for {}, which is not a gemm", state_->problem.to_json());
  Call call = ops::gemm::analyze(operation, {});
  call.problem.take_options_from(*planned);
  if (call.problem != *planned) {
    refuse("the operation poses {}, but the plan is for {}; plan its own problem",
           ops::gemm::to_json(call.problem), state_->problem.to_json());
  }
  if (call.problem.is_empty()) return;
  const runtime::Site site(state_->services->driver(), launch.stream, pointers_of(call, launch));
  run_call(*state_, site, call, launch);
}

}  // namespace jitgemm
