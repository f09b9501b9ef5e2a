// One problem of a benchmark, from its plans to its figures.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <jitgemm/plan.hpp>
#include <jitgemm/problem_file.hpp>

namespace jitgemm::bench {

/// A plan, and how it fared.
struct Trial {
  Plan plan;
  /// Why it could not be compiled or run, or how its result was wrong. Such a plan is never timed.
  std::string failure = {};
  /// The largest sampled error, as a multiple of its bound.
  std::optional<double> error = {};
  /// In the contest between candidates.
  std::optional<double> microseconds = {};
};

struct Row {
  /// As it was given. The plans are those of Operation::problem().
  Problem problem;
  std::string name = {};
  /// Times on an H100 SXM, from the problem file.
  std::map<std::string, double> recorded = {};
  /// The plan that a call gets, then any other candidates.
  std::vector<Trial> trials = {};
  /// Why the row has no time.
  std::string failure = {};
  /// What the check could not cover, if anything.
  std::string caveat = {};

  /// Of the first plan and of cuBLASLt's best suggestion, with any kernel that must follow it, in the contest
  /// between those two.
  std::optional<double> microseconds = {};
  std::optional<double> cublaslt_microseconds = {};
  std::optional<double> cublaslt_error = {};
  /// What went wrong with cuBLASLt, if anything.
  std::string cublaslt_failure = {};

  /// The winner among the candidates, or null if none was timed.
  [[nodiscard]] const Trial* fastest() const;
  /// Whether the row or any of its candidates failed.
  [[nodiscard]] bool has_failure() const;
  /// The time to beat. Where the recorded times hold, it is the best peer's, scaled by how cuBLASLt's time
  /// has moved since they were taken. Elsewhere it is cuBLASLt's.
  [[nodiscard]] std::optional<double> peer_microseconds(bool recorded_times_hold) const;
};

/// A row for each problem, with its plan and the cost model's `candidate_count` best.
[[nodiscard]] std::vector<Row> plan_rows(std::span<const ProblemSet> entries, const Target& target,
                                         std::size_t candidate_count, Runtime* runtime = nullptr);

/// The plan of the row's problem, as it was given, that has a trial's config.
[[nodiscard]] Plan plan_as_given(const Row& row, const Trial& trial, Runtime* runtime = nullptr);

/// Compiles the plans of all the rows, on all cores.
void compile_rows(std::span<std::vector<Row>> suites);

}  // namespace jitgemm::bench
