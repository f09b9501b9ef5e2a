// The public functions of mla_decode().
#include <array>

#include <jitgemm/mla.hpp>
#include <jitgemm/plan.hpp>

#include "base/error.hpp"
#include "ops/mla/plan.hpp"
#include "runtime/memo.hpp"

namespace jitgemm {
namespace {

using ops::mla::Call;
using ops::mla::MlaProblem;

auto pointers_of(const Call& call, const Launch& launch) {
  const kernels::MlaParams& params = call.params;
  return std::to_array<runtime::NamedPointer>(
      {{"out", params.output.out.data},
       {"q", params.q.data},
       {"cache", params.cache.data},
       {call.problem.sparse ? "indices" : "page_table", params.table.data},
       {call.problem.sparse ? "index_counts" : "lengths", params.lengths.data},
       {"lse", params.output.lse.data},
       {"sinks", params.output.sinks.data},
       {"q_scale", params.q_scale.device},
       {"cache_scale", params.cache_scale.device},
       {"the workspace", launch.workspace.data}});
}

void run_call(const runtime::Plan& plan, const runtime::Site& site, const Call& call, const Launch& launch) {
  plan.run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    static_cast<const ops::mla::MlaPlan&>(*plan.operation).bind(call, scratch, steps);
  });
}

}  // namespace

Problem problem(const MlaDecode& operation, const Options& options) {
  return Problem(ops::mla::make_problem(ops::mla::analyze(operation, options).problem));
}

void mla_decode(const MlaDecode& operation, const Launch& launch, const Options& options) {
  const Call call = ops::mla::analyze(operation, options);
  if (call.problem.is_empty()) return;
  runtime::State& state = runtime::state_of(options.runtime);
  const runtime::Site site(state.services().driver(), launch.stream, pointers_of(call, launch));
  const runtime::Plan& plan = runtime::PlanMemo<MlaProblem>::find(
      state, site, call.problem, [&] { return Problem(ops::mla::make_problem(call.problem)); });
  run_call(plan, site, call, launch);
}

void Plan::run(const MlaDecode& operation, const Launch& launch) const {
  const MlaProblem* planned = ops::mla::as_mla(state_->problem.definition());
  if (planned == nullptr) refuse("the plan is for {}, which is not attention", state_->problem.to_json());
  Call call = ops::mla::analyze(operation, {});
  call.problem.take_options_from(*planned);
  if (call.problem != *planned) {
    refuse("the operation poses {}, but the plan is for {}; plan its own problem", call.problem.to_json(),
           state_->problem.to_json());
  }
  if (call.problem.is_empty()) return;
  const runtime::Site site(state_->services->driver(), launch.stream, pointers_of(call, launch));
  run_call(*state_, site, call, launch);
}

}  // namespace jitgemm
