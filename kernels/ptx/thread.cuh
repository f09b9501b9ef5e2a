// Who a thread is, and how the threads of a warp and of a block meet.
//
// Every hardware operation that a kernel uses is a small function in this folder. That keeps inline PTX in
// one place, and lets the emulator run the same kernels by swapping these files for models.
#pragma once

#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::ptx {

/// Ten times the compute capability that this kernel is compiled for.
#ifdef __CUDA_ARCH__
constexpr int kCapability = __CUDA_ARCH__ / 10;
#else
constexpr int kCapability = 0;
#endif

JITGEMM_DEVICE std::uint32_t thread_index() { return threadIdx.x; }
JITGEMM_DEVICE std::uint32_t block_index() { return blockIdx.x; }
JITGEMM_DEVICE std::uint32_t block_count() { return gridDim.x; }

JITGEMM_DEVICE void sync_warp() { __syncwarp(); }
JITGEMM_DEVICE void sync_block() { __syncthreads(); }

/// The `value` of lane `source`. The whole warp calls it.
JITGEMM_DEVICE std::uint32_t shuffle(std::uint32_t value, std::uint32_t source) {
  return __shfl_sync(~0U, value, source);
}

/// True in one lane, the same one each time. The whole warp calls it. Needs sm_90.
JITGEMM_DEVICE bool elect_one() {
  std::uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

/// Waits until `threads` threads, in whole warps, have reached barrier `id` (1 to 15; sync_block() uses 0).
JITGEMM_DEVICE void barrier_sync(std::uint32_t id, std::uint32_t threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/// Counts toward barrier `id` without waiting for it.
JITGEMM_DEVICE void barrier_arrive(std::uint32_t id, std::uint32_t threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/// Gives registers back to the block's pool. The whole warpgroup calls it. Needs sm_90a.
template <int kRegisters>
JITGEMM_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Waits until the pool has the registers, and takes them. The whole warpgroup calls it. Needs sm_90a.
template <int kRegisters>
JITGEMM_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Waits until the kernel before this one has ended and its writes are visible. Before sm_90 no launch
/// overlaps its predecessor, so there is nothing to wait for.
JITGEMM_DEVICE void wait_for_previous_kernel() {
  if constexpr (kCapability >= 90) asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// Lets the next kernel start, up to its own wait, once every block of this one has said so.
JITGEMM_DEVICE void allow_next_kernel() {
  if constexpr (kCapability >= 90) asm volatile("griddepcontrol.launch_dependents;");
}

}  // namespace jitgemm::kernels::ptx
