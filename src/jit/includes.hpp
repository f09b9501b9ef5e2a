// Follows a program's `#include "..."` lines through the generated and embedded headers. Conditions are not
// evaluated, so a kernel header must not include another under #if.
#pragma once

#include <vector>

#include "base/program.hpp"
#include "jit/embedded_headers.hpp"

namespace jitgemm::jit {

/// Each header that the program includes, directly or not, in order of first inclusion. A generated header
/// hides an embedded one of its name. The views borrow from `program`.
[[nodiscard]] std::vector<HeaderView> reached_headers(const Program& program);

}  // namespace jitgemm::jit
