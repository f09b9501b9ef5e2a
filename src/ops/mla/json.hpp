#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::mla {

/// The keys of attention, and of appending to its cache, in problem files and on the command line.
extern const JsonForm kJsonForm, kAppendJsonForm;

}  // namespace jitgemm::ops::mla
