// What a warp works out together in one instruction.
#pragma once

#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::ptx {

/// The largest `value` of any lane. The whole warp calls it. Needs sm_80.
JITGEMM_DEVICE std::uint32_t reduce_max(std::uint32_t value) {
  std::uint32_t largest;
  asm volatile("redux.sync.max.u32 %0, %1, 0xffffffff;" : "=r"(largest) : "r"(value));
  return largest;
}

}  // namespace jitgemm::kernels::ptx
