// The public functions of quantize().
#include <array>

#include <jitgemm/plan.hpp>
#include <jitgemm/quantize.hpp>

#include "ops/quantize/plan.hpp"
#include "runtime/call.hpp"

namespace jitgemm {
namespace {

using ops::quantize::Call;
using ops::quantize::QuantizePlan;
using ops::quantize::QuantizeProblem;

std::array<runtime::NamedPointer, 4> pointers_of(const Call& call, const Launch& launch) {
  return {{{"out", call.out.data},
           {"in", call.in.data},
           {"scale.values", call.scale.data},
           {"the workspace", launch.workspace.data}}};
}

Problem pose(const Call& call) { return handle<Problem>(ops::quantize::make_problem(call.problem)); }

}  // namespace

Problem problem(const Quantize& operation, const Options& options) {
  return pose(ops::quantize::analyze(operation, options));
}

void quantize(const Quantize& operation, const Launch& launch, const Options& options) {
  const Call call = ops::quantize::analyze(operation, options);
  runtime::plan_and_run<QuantizePlan, QuantizeProblem>(call, pointers_of(call, launch), pose, launch,
                                                       options);
}

void Plan::run(const Quantize& operation, const Launch& launch) const {
  const Call call = ops::quantize::analyze(operation, {});
  runtime::run_planned<QuantizePlan, ops::quantize::QuantizeProblem>(*state_, call, pointers_of(call, launch),
                                                                     pose, launch);
}

}  // namespace jitgemm
