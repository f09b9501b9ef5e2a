// The tuning table: measured winners that take the place of the cost model's choices. See docs/problems.md.
#pragma once

#include <string>

#include <jitgemm/export.hpp>
#include <jitgemm/plan.hpp>

namespace jitgemm {

/// Makes `plan`, such as one of candidates(), the choice for its problem on its target, in every later
/// runtime that shares the cache of the plan's own. Returns the table's folder; throws Error if it cannot be
/// written.
JITGEMM_API std::string keep_winner(const Plan& plan);

}  // namespace jitgemm
