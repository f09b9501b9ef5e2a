// Calls on addresses that are never read.
#pragma once

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/gemm/call.hpp"
#include "planner/fixture.hpp"
#include "runtime/handles.hpp"

namespace jitgemm::testing {

using ops::gemm::GemmProblem, ops::gemm::Layout;

inline GemmProblem definition(const Problem& problem) {
  return *ops::definition_of<ops::gemm::GemmProblem>(behind(problem));
}

/// The canonical text of an object with these members.
inline std::string json(const std::string& members) { return Problem::parse("{" + members + "}").to_json(); }

inline std::string refusal_of_json(const std::string& members) {
  return refusal_of([&] { return json(members); });
}

/// Each operand as "name shape strides".
inline std::vector<std::string> buffers_of(const std::string& members) {
  std::vector<std::string> lines;
  for (const Operand& operand : Problem::parse("{" + members + "}").operands())
    lines.push_back(operand.name + " " + ops::to_string(operand.shape) + " " +
                    ops::to_string(operand.strides));
  return lines;
}

/// A sound call, for each test to change.
template <class Operation, void (*kRun)(const Operation&, const Launch&, const Options&)>
class CallTest : public ::testing::Test {
 protected:
  /// Runs the call as `spoil` leaves it, and restores it and its options. There is no driver, so any other
  /// error than a refusal means that one was looked for first.
  template <class Spoil>
  std::string refusal(const Spoil& spoil) {
    const std::pair sound{call, options};
    spoil();
    std::string message = refusal_of([&] { kRun(call, {}, options); });
    std::tie(call, options) = sound;
    return message;
  }

  /// The same, with one member replaced.
  template <class Member>
  std::string refusal(Member& member, const std::type_identity_t<Member>& value) {
    return refusal([&] { member = value; });
  }

  void expect_to_reach_the_driver() {
    EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { kRun(call, {}, options); }),
                HasSubstr("no CUDA driver"));
  }

  [[nodiscard]] std::string posed() const { return problem(call, options).to_json(); }
  [[nodiscard]] ops::gemm::Call analyzed() const { return ops::gemm::analyze(call, options); }

  Operation call;
  Options options{.runtime = &bare_runtime()};
};

}  // namespace jitgemm::testing
