#include "bench/bench.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace jitgemm::bench {
namespace {

void check_trial(Trial& trial, const Gpu& gpu, const Reference& reference, const Call& call) {
  try {
    const Deviation deviation = reference.check(gpu, call);
    trial.error = deviation.ratio;
    if (!deviation.is_within_bound()) trial.failure = "wrong result: " + deviation.description;
  } catch (const Error& error) {
    trial.failure = error.what();
  }
}

/// An empty call if there are no variants.
Call fastest_of(const std::vector<Call>& variants, const Gpu& gpu, const Rotation& rotation, Effort effort) {
  std::vector<Call> working;
  std::string objection;
  for (const Call& call : variants) {
    try {
      call(rotation.sets.front());
      working.push_back(call);
    } catch (const Error& error) {
      objection = error.what();
    }
  }
  if (working.empty() && !objection.empty()) throw Error(ErrorCode::unsupported, objection);
  if (working.empty()) return {};
  gpu.synchronize();
  const std::vector<double> times = time_in_turns(gpu, working, rotation, effort);
  return working[std::ranges::min_element(times) - times.begin()];
}

}  // namespace

void Bench::measure(Row& row, const Watcher& watcher) {
  if (!row.failure.empty()) return;
  try {
    run_contests(row, watcher);
    row.failure = row.trials.front().failure;
  } catch (const Error& error) {
    row.failure = error.what();
  }
}

Bench::Setting& Bench::set_up(const Operation& operation) {
  Keys keys = keys_of(operation.problem());
  keys.erase("config");
  if (setting_ && setting_->problem == keys.dump()) return *setting_;
  setting_.reset();
  const std::size_t sets = sets_for(operation.work().bytes, method_.rotation_bytes);
  const Rotation rotation = arena_.fill(operation.data(), std::max(sets, operation.least_sets()));
  return setting_.emplace(Setting{keys.dump(), rotation, operation.reference(gpu_, rotation)});
}

Bench::Rival Bench::choose_rival(const Operation& operation, const Rotation& rotation) const {
  try {
    const std::optional<Peer> peer = blas_ == nullptr ? std::nullopt : operation.peer(gpu_, *blas_, rotation);
    if (!peer) return {};
    const Call call = fastest_of(peer->variants, gpu_, rotation, method_.selection);
    if (!call) return {};
    // It is timed even beyond the bound, since some of cuBLASLt's algorithms add partial sums in the output's
    // type.
    return {call, peer->reference.check(gpu_, call).ratio, {}};
  } catch (const Error& error) {
    return {{}, {}, error.what()};
  }
}

void Bench::run_contests(Row& row, const Watcher& watcher) {
  const std::unique_ptr<const Operation> operation = operation_of(row.problem);
  Setting& setting = set_up(*operation);
  const Rotation& rotation = setting.rotation;
  row.caveat = setting.reference.caveat;
  for (const Trial& trial : row.trials) workspace_.reserve(trial.plan.workspace_bytes());
  const Launch launch{gpu_.stream(), {pointer_to(workspace_.address()), workspace_.bytes()}};

  std::vector<Trial*> sound;
  std::vector<Call> calls;
  for (Trial& trial : row.trials) {
    if (!trial.failure.empty()) continue;
    const Call call = [&plan = trial.plan, &launch](const Pointers& pointers) { plan.run(pointers, launch); };
    watcher(&trial);
    check_trial(trial, gpu_, setting.reference, call);
    if (trial.failure.empty()) {
      sound.push_back(&trial);
      calls.push_back(call);
    } else if (gpu_.is_lost()) {
      fail(ErrorCode::driver_failed, "the kernel faulted: {}", trial.failure);
    }
  }
  watcher(nullptr);

  if (method_.headline && row.trials.front().failure.empty()) {
    if (!setting.rival) setting.rival = choose_rival(*operation, rotation);
    const Rival& rival = *setting.rival;
    row.cublaslt_error = rival.error;
    row.cublaslt_failure = rival.failure;
    std::vector<Call> contenders = {calls.front()};
    if (rival.call) contenders.push_back(rival.call);
    const std::vector<double> times = time_in_turns(gpu_, contenders, rotation, *method_.headline);
    row.microseconds = times.front();
    if (times.size() > 1) row.cublaslt_microseconds = times.back();
  }
  if (method_.candidates) {
    const std::vector<double> times = time_in_turns(gpu_, calls, rotation, *method_.candidates);
    for (std::size_t index = 0; index < sound.size(); ++index) sound[index]->microseconds = times[index];
  }
}

bool is_h100_sxm(const std::string& name, const Target& target) {
  return name.find("H100 80GB HBM3") != std::string::npos && target == Target::parse("h100");
}

}  // namespace jitgemm::bench
