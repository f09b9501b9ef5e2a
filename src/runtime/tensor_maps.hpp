#pragma once

#include "cuda/driver.hpp"
#include "ops/steps.hpp"

namespace jitgemm::runtime {

/// Writes the driver's encoding of a tensor map to its place in a step's parameters.
void write_tensor_map(const cuda::Driver& driver, const ops::TensorMapSpec& spec);

}  // namespace jitgemm::runtime
