#include "bench/row.hpp"

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "bench/operation.hpp"

namespace jitgemm::bench {
namespace {

void add_plans(Row& row, const Target& target, std::size_t candidate_count, Runtime* runtime) {
  const Problem posed = operation_of(row.problem)->problem();
  const Plan usual = plan(posed, target, runtime);
  if (usual.kernels().empty()) refuse("the problem is empty, so there is nothing to time");
  row.trials.push_back({usual});
  if (candidate_count == 0) return;
  for (const Plan& other : candidates(posed, target, candidate_count, runtime)) {
    if (other.config() != usual.config()) row.trials.push_back({other});
  }
}

}  // namespace

const Trial* Row::fastest() const {
  const Trial* best = nullptr;
  for (const Trial& trial : trials) {
    if (trial.microseconds && (best == nullptr || trial.microseconds < best->microseconds)) best = &trial;
  }
  return best;
}

bool Row::has_failure() const {
  return !failure.empty() ||
         std::ranges::any_of(trials, [](const Trial& trial) { return !trial.failure.empty(); });
}

std::optional<double> Row::peer_microseconds(bool recorded_times_hold) const {
  const auto peer = recorded.find("best_peer");
  if (!recorded_times_hold || peer == recorded.end()) return cublaslt_microseconds;
  auto then = recorded.find("cublaslt_best");
  if (then == recorded.end()) then = recorded.find("cublaslt_plus_swiglu");
  if (!cublaslt_microseconds || then == recorded.end()) return peer->second;
  return peer->second * *cublaslt_microseconds / then->second;
}

std::vector<Row> plan_rows(std::span<const ProblemSet> entries, const Target& target,
                           std::size_t candidate_count, Runtime* runtime) {
  std::vector<Row> rows;
  for (const ProblemSet& entry : entries) {
    const std::vector<Problem> problems = entry.problems();
    for (const Problem& problem : problems) {
      Row row{problem, entry.name()};
      if (problems.size() == 1) row.recorded = entry.reference_us();
      try {
        add_plans(row, target, candidate_count, runtime);
      } catch (const Error& error) {
        row.failure = error.what();
      }
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

Plan plan_as_given(const Row& row, const Trial& trial, Runtime* runtime) {
  Keys keys = keys_of(row.problem);
  keys["config"] = trial.plan.config();
  return plan(Problem::parse(keys.dump()), trial.plan.target(), runtime);
}

void compile_rows(std::span<std::vector<Row>> suites) {
  std::vector<Trial*> trials;
  for (std::vector<Row>& rows : suites) {
    for (Row& row : rows) {
      for (Trial& trial : row.trials) trials.push_back(&trial);
    }
  }
  // Neighbours often share a kernel, and threads that want the same one would wait for each other.
  std::ranges::shuffle(trials, std::mt19937(trials.size()));
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < trials.size(); index = next++) {
      try {
        trials[index]->plan.compile();
      } catch (const std::exception& error) {
        trials[index]->failure = error.what();
      }
    }
  };
  std::vector<std::jthread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

}  // namespace jitgemm::bench
