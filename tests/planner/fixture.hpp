// The planner needs no GPU and no compiler, so its tests have neither, and their pointers lead nowhere.
#pragma once

#include <jitgemm/jitgemm.hpp>

#include "support/dice.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

using sandbox::AllOf, sandbox::error_of, sandbox::HasSubstr, sandbox::Not;

inline constexpr int kLargestSize = 0x7FFFFFFF;

inline Runtime& bare_runtime() {
  static Runtime runtime({.cache_dir = "/nonexistent", .nvrtc = "/nonexistent", .driver = "/nonexistent"});
  return runtime;
}

/// An address in one of several buffers, which lie further apart than any view can reach.
inline void* address(std::size_t buffer, std::int64_t bytes = 0) {
  return reinterpret_cast<void*>(((buffer + 1) << 58U) + bytes);  // NOLINT(performance-no-int-to-ptr)
}

inline Plan plan_for(const std::string& json, const char* target = "h100") {
  return plan(Problem::parse(json), Target::parse(target), &bare_runtime());
}

inline std::string refusal_of(const std::function<void()>& work) {
  return error_of(ErrorCode::invalid_argument, work);
}

}  // namespace jitgemm::testing
