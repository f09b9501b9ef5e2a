#pragma once

#include "std/cstdint.cuh"

namespace jitgemm::kernels {

/// A look-alike of the driver's opaque description of a tensor. The driver's own is aligned to 64 bytes in
/// CUDA 12 and to 128 in CUDA 13.
struct alignas(128) CUtensorMap {
  std::uint64_t opaque[16];
};

}  // namespace jitgemm::kernels
