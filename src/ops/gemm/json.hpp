#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops::gemm {

/// The keys of gemm, grouped_gemm and dual_gemm in problem files and on the command line.
extern const JsonForm kJsonForm;
extern const JsonForm kGroupedJsonForm;
extern const JsonForm kDualJsonForm;

}  // namespace jitgemm::ops::gemm
