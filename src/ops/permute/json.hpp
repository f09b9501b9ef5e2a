#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::permute {

/// The keys of a permutation of weights in problem files and on the command line.
extern const JsonForm kJsonForm;

}  // namespace jitgemm::ops::permute
