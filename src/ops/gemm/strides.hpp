// What a call's strides say of its problem: how few batch axes it needs, and how each matrix is laid out.
#pragma once

#include "ops/gemm/slots.hpp"

namespace jitgemm::ops::gemm {

/// Folds batch axes into M, or into each other, wherever the strides allow, and counts the matrices. `out` is
/// for messages.
void simplify_batch(Call& call, const Slots& slots, const Dims& out);

/// Reads the layout and the alignment of each matrix off its strides.
void classify_matrices(Call& call, const Slots& slots);

}  // namespace jitgemm::ops::gemm
