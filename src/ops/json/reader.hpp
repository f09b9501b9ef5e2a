// From the text of a problem file to its sets of problems.
#pragma once

#include <string_view>
#include <vector>

#include "ops/json/problem_set.hpp"

namespace jitgemm::ops {

/// The entries of a file. `path` is for messages.
std::vector<ProblemSet> read_problem_sets(std::string_view text, std::string_view path);

/// One object that comes from no file.
ProblemSet read_problem_set(std::string_view json);

}  // namespace jitgemm::ops
