// Problems as files and command lines give them, with lists and ranges of sizes. See docs/problems.md.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/export.hpp>
#include <jitgemm/problem.hpp>

namespace jitgemm {

namespace ops {
class ProblemSet;
}

/// One entry of a problem file: a problem for each combination of its sizes. It is an immutable value.
class JITGEMM_API ProblemSet {
 public:
  /// Reads one JSON object. A size may be a number, a range ("1..512"), or a list of both, as an array or
  /// with commas. Any number or switch may be given as a string.
  [[nodiscard]] static ProblemSet parse(std::string_view json);

  /// The set of that one problem.
  ProblemSet(const Problem& problem);

  /// One line of a problem file.
  [[nodiscard]] std::string to_json() const;
  /// Each combination, with the last size varying fastest. Throws Error if there are over a million.
  [[nodiscard]] std::vector<Problem> problems() const;
  /// The entry's "name", or nothing.
  [[nodiscard]] std::string name() const;
  /// The entry's "reference_us": recorded times in microseconds, by the name of what was timed.
  [[nodiscard]] std::map<std::string, double> reference_us() const;

  /// These problems at every number of tokens (a GEMM's M) from 1 to `max_tokens`, and at any larger one that
  /// the set has. Where an operand's alignment may change with that number, there is a set for each case.
  [[nodiscard]] std::vector<ProblemSet> widened(std::int64_t max_tokens) const;

 private:
  friend struct detail::Access;
  explicit ProblemSet(std::shared_ptr<const ops::ProblemSet> state) : state_(std::move(state)) {}

  std::shared_ptr<const ops::ProblemSet> state_;
};

/// The entries of a file that holds one object, an array of them, or JSON Lines. A message about a bad entry
/// starts with the path and the line.
[[nodiscard]] JITGEMM_API std::vector<ProblemSet> read_problem_file(const std::string& path);

/// A key of a problem's JSON object.
struct ProblemKey {
  std::string name = {};
  std::string help = {};
  /// Its value is true or false.
  bool is_switch = false;
};

/// The keys that select an operation's kernels: all but "op", "name", "comment" and "reference_us". On a
/// command line each is a flag, with hyphens for underscores.
[[nodiscard]] JITGEMM_API std::vector<ProblemKey> problem_keys(std::string_view operation = "gemm");

}  // namespace jitgemm
