// The public functions of quantize().
#include <array>

#include <jitgemm/plan.hpp>
#include <jitgemm/quantize.hpp>

#include "base/error.hpp"
#include "ops/quantize/plan.hpp"
#include "runtime/memo.hpp"

namespace jitgemm {
namespace {

using ops::quantize::Call;
using ops::quantize::QuantizeProblem;

std::array<runtime::NamedPointer, 4> pointers_of(const Call& call, const Launch& launch) {
  return {{{"out", call.out.data},
           {"in", call.in.data},
           {"scale.values", call.scale.data},
           {"the workspace", launch.workspace.data}}};
}

void run_call(const runtime::Plan& plan, const runtime::Site& site, const Call& call, const Launch& launch) {
  plan.run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    static_cast<const ops::quantize::QuantizePlan&>(*plan.operation).bind(call, scratch, steps);
  });
}

}  // namespace

Problem problem(const Quantize& operation, const Options& options) {
  return Problem(ops::quantize::make_problem(ops::quantize::analyze(operation, options).problem));
}

void quantize(const Quantize& operation, const Launch& launch, const Options& options) {
  const Call call = ops::quantize::analyze(operation, options);
  if (call.problem.is_empty()) return;
  runtime::State& state = runtime::state_of(options.runtime);
  const runtime::Site site(state.services().driver(), launch.stream, pointers_of(call, launch));
  const runtime::Plan& plan = runtime::PlanMemo<QuantizeProblem>::find(
      state, site, call.problem, [&] { return Problem(ops::quantize::make_problem(call.problem)); });
  run_call(plan, site, call, launch);
}

void Plan::run(const Quantize& operation, const Launch& launch) const {
  const QuantizeProblem* planned = ops::quantize::as_quantize(state_->problem.definition());
  if (planned == nullptr)
    refuse("the plan is for {}, which is not a quantisation", state_->problem.to_json());
  Call call = ops::quantize::analyze(operation, {});
  call.problem.take_options_from(*planned);
  if (call.problem != *planned) {
    refuse("the operation poses {}, but the plan is for {}; plan its own problem",
           ops::quantize::to_json(call.problem), state_->problem.to_json());
  }
  if (call.problem.is_empty()) return;
  const runtime::Site site(state_->services->driver(), launch.stream, pointers_of(call, launch));
  run_call(*state_, site, call, launch);
}

}  // namespace jitgemm
