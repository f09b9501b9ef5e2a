#include "bench/bench.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "bench/product.hpp"
#include "bench/reference.hpp"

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

/// The fastest suggestion, or an empty call if there is none.
Call best_suggestion(const CublasLt& peer, const Gpu& gpu, const Product& product, const Rotation& rotation,
                     Effort effort) {
  std::vector<Call> working;
  std::string objection;
  for (const Call& call : peer.suggestions(product, rotation.sets.front())) {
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

void Bench::measure(Row& row) {
  if (!row.failure.empty()) return;
  try {
    run_contests(row);
    row.failure = row.trials.front().failure;
  } catch (const Error& error) {
    row.failure = error.what();
  }
}

void Bench::run_contests(Row& row) {
  const Product product(row.problem);
  const Rotation rotation = arena_.fill(product.operands, method_.rotation_bytes);
  const Reference reference(product, rotation);
  for (const Trial& trial : row.trials) workspace_.reserve(trial.plan.workspace_bytes());
  const Launch launch{gpu_.stream(), {pointer_to(workspace_.address()), workspace_.bytes()}};

  std::vector<Trial*> sound;
  std::vector<Call> calls;
  for (Trial& trial : row.trials) {
    if (!trial.failure.empty()) continue;
    const Call call = [&plan = trial.plan, &launch](const Pointers& pointers) { plan.run(pointers, launch); };
    check_trial(trial, gpu_, reference, call);
    if (trial.failure.empty()) {
      sound.push_back(&trial);
      calls.push_back(call);
    } else if (gpu_.is_lost()) {
      fail(ErrorCode::driver_failed, "the kernel {} faulted: {}", trial.plan.config(), trial.failure);
    }
  }

  if (method_.headline && row.trials.front().failure.empty()) {
    std::vector<Call> contenders = {calls.front()};
    try {
      if (Call rival = peer_ == nullptr
                           ? Call{}
                           : best_suggestion(*peer_, gpu_, product, rotation, method_.selection)) {
        // It is timed even beyond the bound, since some of its algorithms add partial sums in the output's
        // type.
        row.cublaslt_error = reference.check(gpu_, rival).ratio;
        contenders.push_back(std::move(rival));
      }
    } catch (const Error& error) {
      row.cublaslt_failure = error.what();
    }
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
