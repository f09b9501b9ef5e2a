#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::gemm {

/// The keys of a GEMM in problem files and on the command line.
extern const JsonForm kJsonForm;

}  // namespace jitgemm::ops::gemm
