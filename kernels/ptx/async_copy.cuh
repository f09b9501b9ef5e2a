// Copies from global to shared memory that pass through no register. Needs sm_80.
#pragma once

#include "ptx/shared.cuh"

namespace jitgemm::kernels::ptx {

/// Starts a copy of `kBytes`, 4 or 16, to which both addresses are aligned. It reads only the first
/// `live_bytes`, and writes zeros for the rest.
template <int kBytes>
JITGEMM_DEVICE void async_copy(SharedAddress destination, const void* source, std::uint32_t live_bytes) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(destination), "l"(source),
                 "r"(live_bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(destination), "l"(source),
                 "r"(live_bytes)
                 : "memory");
  }
}

/// Closes the group of copies that this thread has started since the last commit. It may be empty.
JITGEMM_DEVICE void async_copy_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until all but this thread's `kPending` latest groups have landed.
template <int kPending>
JITGEMM_DEVICE void async_copy_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace jitgemm::kernels::ptx
