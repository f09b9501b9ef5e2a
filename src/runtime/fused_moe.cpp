// The public functions of fused_moe().
#include <array>

#include <jitgemm/fused_moe.hpp>
#include <jitgemm/plan.hpp>

#include "ops/moe/plan.hpp"
#include "runtime/call.hpp"

namespace jitgemm {
namespace {

using ops::moe::Call;
using ops::moe::MoePlan;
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

Problem pose(const Call& call) { return handle<Problem>(ops::moe::make_problem(call.problem)); }

}  // namespace

Problem problem(const FusedMoe& operation, const Options& options) {
  return pose(ops::moe::analyze(operation, options));
}

void fused_moe(const FusedMoe& operation, const Launch& launch, const Options& options) {
  const Call call = ops::moe::analyze(operation, options);
  runtime::plan_and_run<MoePlan, MoeProblem>(call, pointers_of(call, launch), pose, launch, options);
}

void Plan::run(const FusedMoe& operation, const Launch& launch) const {
  const Call call = ops::moe::analyze(operation, {});
  runtime::run_planned<MoePlan, ops::moe::MoeProblem>(*state_, call, pointers_of(call, launch), pose, launch);
}

}  // namespace jitgemm
