// The public functions of mla_decode().
#include <array>

#include <jitgemm/mla.hpp>
#include <jitgemm/plan.hpp>

#include "ops/mla/plan.hpp"
#include "runtime/call.hpp"

namespace jitgemm {
namespace {

using ops::mla::Call;
using ops::mla::MlaPlan;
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

Problem pose(const Call& call) { return handle<Problem>(ops::mla::make_problem(call.problem)); }

}  // namespace

Problem problem(const MlaDecode& operation, const Options& options) {
  return pose(ops::mla::analyze(operation, options));
}

void mla_decode(const MlaDecode& operation, const Launch& launch, const Options& options) {
  const Call call = ops::mla::analyze(operation, options);
  runtime::plan_and_run<MlaPlan, MlaProblem>(call, pointers_of(call, launch), pose, launch, options);
}

void Plan::run(const MlaDecode& operation, const Launch& launch) const {
  const Call call = ops::mla::analyze(operation, {});
  runtime::run_planned<MlaPlan, ops::mla::MlaProblem>(*state_, call, pointers_of(call, launch), pose, launch);
}

}  // namespace jitgemm
