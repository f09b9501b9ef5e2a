// The copy engine (TMA): one thread moves a whole box between a tensor and shared memory. Loads fill what
// lies outside the tensor with zeros, and stores drop it. Needs sm_90.
#pragma once

#include "params/tensor_map.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::kernels::ptx {

/// The first element of a box in a stack of matrices. `inner` must be a multiple of 16 bytes.
struct BoxOrigin {
  std::uint32_t inner, outer, matrix;
};

/// How long L2 keeps what a load brings in. The values are the encodings that `createpolicy` yields.
enum class Eviction : std::uint64_t {
  normal = 0x1000000000000000,
  first = 0x12F0000000000000,
};

JITGEMM_DEVICE void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Brings a box into L2. That is safe at any time, since L2 sees every later write.
JITGEMM_DEVICE void tma_prefetch(const CUtensorMap& map, BoxOrigin origin) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map),
               "r"(origin.inner), "r"(origin.outer), "r"(origin.matrix)
               : "memory");
}

/// The same for a run of whole, aligned chunks.
JITGEMM_DEVICE void tma_prefetch(const void* address, std::uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes) : "memory");
}

/// Starts a load. The box's bytes, those outside the tensor too, count toward `barrier`.
JITGEMM_DEVICE void tma_load(SharedAddress destination, const CUtensorMap& map, BoxOrigin origin,
                             SharedAddress barrier, Eviction eviction) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(destination),
      "l"(&map), "r"(origin.inner), "r"(origin.outer), "r"(origin.matrix), "r"(barrier),
      "l"(static_cast<std::uint64_t>(eviction))
      : "memory");
}

/// Starts one load that lands, and counts, at the same addresses in each block whose rank is in `ranks`.
JITGEMM_DEVICE void tma_load_multicast(SharedAddress destination, const CUtensorMap& map, BoxOrigin origin,
                                       SharedAddress barrier, std::uint16_t ranks, Eviction eviction) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(destination),
      "l"(&map), "r"(origin.inner), "r"(origin.outer), "r"(origin.matrix), "r"(barrier), "h"(ranks),
      "l"(static_cast<std::uint64_t>(eviction))
      : "memory");
}

/// Starts a store. It clips rows only to a multiple of 16 bytes, so the tensor's rows must end on one.
JITGEMM_DEVICE void tma_store(const CUtensorMap& map, BoxOrigin origin, SharedAddress source,
                              Eviction eviction = Eviction::normal) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint [%0, {%1, %2, %3}], [%4], %5;" ::
          "l"(&map),
      "r"(origin.inner), "r"(origin.outer), "r"(origin.matrix), "r"(source),
      "l"(static_cast<std::uint64_t>(eviction))
      : "memory");
}

/// Closes the group of stores that this thread has started since the last commit.
JITGEMM_DEVICE void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all but this thread's `kPending` latest groups have read their shared memory. Their writes are
/// complete when the kernel is.
template <int kPending>
JITGEMM_DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

}  // namespace jitgemm::kernels::ptx
