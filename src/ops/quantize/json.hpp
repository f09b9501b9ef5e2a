#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::quantize {

/// The keys of a quantisation in problem files and on the command line.
extern const JsonForm kJsonForm;

}  // namespace jitgemm::ops::quantize
