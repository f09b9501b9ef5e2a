// The way from a checked call to its launches, which is the same for every operation.
//
// A call has a `problem`, which is its key, and `ItsPlan` binds it. `pose(call)` makes the public Problem,
// which a warm call never needs.
#pragma once

#include <span>

#include "base/error.hpp"
#include "runtime/memo.hpp"

namespace jitgemm::runtime {

template <class ItsPlan, class Call>
void queue(const Plan& plan, const Site& site, const Call& call, const Launch& launch) {
  plan.run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    static_cast<const ItsPlan&>(*plan.operation).bind(call, scratch, steps);
  });
}

template <class ItsPlan, class Key, class Call, class Pose>
void plan_and_run(const Call& call, std::span<const NamedPointer> pointers, Pose pose, const Launch& launch,
                  const Options& options) {
  if (call.problem.is_empty()) return;
  State& state = state_of(options.runtime);
  const Site site(state.services().driver(), launch.stream, pointers);
  queue<ItsPlan>(PlanMemo<Key>::find(state, site, call.problem, [&] { return pose(call); }), site, call,
                 launch);
}

/// Refuses a plan for any other problem, or operation, than the call's.
template <class ItsPlan, class Definition, class Call, class Pose>
void run_planned(const Plan& plan, Call call, std::span<const NamedPointer> pointers, Pose pose,
                 const Launch& launch) {
  const auto* planned = ops::definition_of<Definition>(behind(plan.problem));
  if (planned != nullptr) call.problem.take_options_from(*planned);
  if (planned == nullptr || call.problem != *planned) {
    refuse("the operation poses {}, but the plan is for {}; plan its own problem", pose(call).to_json(),
           plan.problem.to_json());
  }
  if (call.problem.is_empty()) return;
  queue<ItsPlan>(plan, Site(plan.services->driver(), launch.stream, pointers), call, launch);
}

}  // namespace jitgemm::runtime
