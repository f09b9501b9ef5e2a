// Barriers in shared memory that count both arrivals and bytes. A phase ends, and the barrier re-arms itself,
// when none of either is outstanding. Needs sm_90.
#pragma once

#include "ptx/cluster.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::kernels::ptx {

JITGEMM_DEVICE void mbarrier_init(SharedAddress barrier, std::uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Publishes initialised barriers to the copy engine and, at the next cluster barrier, to the cluster.
JITGEMM_DEVICE void mbarrier_init_fence() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

JITGEMM_DEVICE void mbarrier_arrive(SharedAddress barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

JITGEMM_DEVICE void mbarrier_arrive(ClusterAddress barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier.value) : "memory");
}

/// Arrives, and makes the phase wait for `bytes` more from the copy engine. They may have landed already.
JITGEMM_DEVICE void mbarrier_arrive_and_expect(SharedAddress barrier, std::uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/// Arrives at another block's barrier, whose phase then also waits until `value` has been stored in that
/// block.
JITGEMM_DEVICE void send(ClusterAddress destination, std::uint32_t value, ClusterAddress barrier) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%2], 4;\n"
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(destination.value),
      "r"(value), "r"(barrier.value)
      : "memory");
}

/// Arrives once every async_copy that this thread has started has landed. The barrier's count must include
/// it: the form that raises the count by itself takes a second instruction, and synccheck mistakes it for a
/// fault.
JITGEMM_DEVICE void async_copy_arrive(SharedAddress barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

/// Waits for the phase of that parity to end. A fresh barrier passes 1 and blocks 0.
JITGEMM_DEVICE void mbarrier_wait(SharedAddress barrier, std::uint32_t parity) {
  asm volatile(
      "{ .reg .pred ended;\n"
      "  again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "  @!ended bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

}  // namespace jitgemm::kernels::ptx
