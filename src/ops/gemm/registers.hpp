// How a design's threads spend their registers. The assembler has the last word, and the compile tests hold
// these rules against it.
#pragma once

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// Sets the design's pieces and held strips, and the registers that its formula's operands may take.
void divide_registers(Design& design, const GemmProblem& problem);

[[nodiscard]] bool fits_registers(const Design& design, const GemmProblem& problem);

}  // namespace jitgemm::ops::gemm
