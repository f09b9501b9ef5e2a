// The small kernels that run ahead of a GEMM. They depend on so little that families share them.
#pragma once

#include "ops/gemm/design.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops::gemm {

KernelSpec pack_kernel(const Design& design);
KernelSpec group_table_kernel(Grouping grouping);

}  // namespace jitgemm::ops::gemm
