// The public functions of fused_moe().
#include <array>

#include <jitgemm/fused_moe.hpp>
#include <jitgemm/plan.hpp>

#include "base/error.hpp"
#include "ops/moe/plan.hpp"
#include "runtime/memo.hpp"

namespace jitgemm {
namespace {

using ops::moe::Call;
using ops::moe::MoeProblem;

auto pointers_of(const Call& call, const Launch& launch) {
  return std::to_array<runtime::NamedPointer>({{"out", call.out.data},
                                               {"x", call.x.data},
                                               {"x_scale", call.x_scale.data},
                                               {"ids", call.ids.data},
                                               {"weights", call.weights.data},
                                               {"w1", call.gate.b.data},
                                               {"w1.scale", call.gate.b_scale.data},
                                               {"w1.bias", call.gate.bias.data},
                                               {"w1.smooth", call.x_smooth.data},
                                               {"w2", call.down.b.data},
                                               {"w2.scale", call.down.b_scale.data},
                                               {"w2.bias", call.down.bias.data},
                                               {"w2.smooth", call.y_smooth.data},
                                               {"expert_map", call.expert_map},
                                               {"the workspace", launch.workspace.data}});
}

void run_call(const runtime::Plan& plan, const runtime::Site& site, const Call& call, const Launch& launch) {
  plan.run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    static_cast<const ops::moe::MoePlan&>(*plan.operation).bind(call, scratch, steps);
  });
}

}  // namespace

Problem problem(const FusedMoe& operation, const Options& options) {
  return Problem(ops::moe::make_problem(ops::moe::analyze(operation, options).problem));
}

void fused_moe(const FusedMoe& operation, const Launch& launch, const Options& options) {
  const Call call = ops::moe::analyze(operation, options);
  if (call.problem.is_empty()) return;
  runtime::State& state = runtime::state_of(options.runtime);
  const runtime::Site site(state.services().driver(), launch.stream, pointers_of(call, launch));
  const runtime::Plan& plan = runtime::PlanMemo<MoeProblem>::find(
      state, site, call.problem, [&] { return Problem(ops::moe::make_problem(call.problem)); });
  run_call(plan, site, call, launch);
}

void Plan::run(const FusedMoe& operation, const Launch& launch) const {
  const MoeProblem* planned = ops::moe::as_moe(state_->problem.definition());
  if (planned == nullptr)
    refuse("the plan is for {}, which is not a mixture-of-experts layer", state_->problem.to_json());
  Call call = ops::moe::analyze(operation, {});
  call.problem.take_options_from(*planned);
  if (call.problem != *planned) {
    refuse("the operation poses {}, but the plan is for {}; plan its own problem",
           ops::moe::to_json(call.problem), state_->problem.to_json());
  }
  if (call.problem.is_empty()) return;
  const runtime::Site site(state_->services->driver(), launch.stream, pointers_of(call, launch));
  run_call(*state_, site, call, launch);
}

}  // namespace jitgemm
