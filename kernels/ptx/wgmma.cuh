// Hopper's asynchronous tensor-core instruction. The whole warpgroup calls each function. Needs sm_90a.
#pragma once

#include "params/types.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::ptx {

/// Starts sums[64, kColumns] (+)= left[64, depth] * right[kColumns, depth]^T, over 32 bytes of depth:
///
///     template <bool kTransposeLeft, bool kTransposeRight>
///     static void start(Sum (&sums)[kColumns / 2], uint64_t left, uint64_t right, bool accumulate);
///
/// The operands are shared-memory descriptors, and "transposed" means that depth is not their contiguous
/// axis. An operand list cannot be written as a template, so the library generates each specialisation that a
/// kernel needs into the header included below.
///
/// Where a kernel asks for it, left may also be in registers, laid out as for mma_16x8() in each warp:
///
///     template <bool kTransposeRight>
///     static void start(Sum (&sums)[kColumns / 2], Words<4> left, uint64_t right, bool accumulate);
///
/// `Left` and `Right` are the same type, but for E4m3 with E5m2. Products of fp8 are added with only about 14
/// bits, rounding toward zero, so an accurate sum takes few of them before it is promoted to ordinary fp32.
template <class Left, class Right, int kColumns>
struct Wgmma;

/// Must come between ordinary code that touches the sums and the next wgmma.
JITGEMM_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Closes the group of wgmmas started since the last commit.
JITGEMM_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the `kPending` latest groups. Only then are their sums and shared memory free.
template <int kPending>
JITGEMM_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// The compiler does not know that a wait changes the sums. This keeps it from reading one any earlier.
JITGEMM_DEVICE void pin_register(float& sum) { asm volatile("" : "+f"(sum)); }
JITGEMM_DEVICE void pin_register(std::int32_t& sum) { asm volatile("" : "+r"(sum)); }

}  // namespace jitgemm::kernels::ptx

#include "ptx/wgmma_instructions.cuh"
