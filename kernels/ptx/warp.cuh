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

/// Transposes 8x8 values of 16 bits. Lane l holds columns 2(l%4) and 2(l%4)+1 of row l/4, before and after.
/// The whole warp calls it. Needs sm_75.
JITGEMM_DEVICE std::uint32_t transpose_matrix(std::uint32_t pair) {
  std::uint32_t turned;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(turned) : "r"(pair));
  return turned;
}

}  // namespace jitgemm::kernels::ptx
