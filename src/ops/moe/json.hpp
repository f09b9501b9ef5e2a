#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::moe {

/// The keys of a layer in problem files and on the command line.
extern const JsonForm kJsonForm;

}  // namespace jitgemm::ops::moe
