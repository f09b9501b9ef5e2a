#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::route {

/// The keys of a router in problem files and on the command line.
extern const JsonForm kJsonForm;

}  // namespace jitgemm::ops::route
