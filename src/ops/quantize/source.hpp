#pragma once

#include <vector>

#include "ops/quantize/design.hpp"

namespace jitgemm::ops::quantize {

/// In launch order: the first pass if there is one, and then the kernel that writes.
std::vector<KernelSpec> kernels_of(const Design& design);

}  // namespace jitgemm::ops::quantize
