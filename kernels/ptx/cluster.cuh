// Clusters: blocks that run at the same time and can reach each other's shared memory. Needs sm_90.
#pragma once

#include "ptx/shared.cuh"

namespace jitgemm::kernels::ptx {

/// An address in the shared memory of any block of the cluster.
struct ClusterAddress {
  std::uint32_t value;
};

/// The same place as `local`, in the block of that rank. A block's rank is its index modulo the cluster's
/// size.
JITGEMM_DEVICE ClusterAddress in_block(SharedAddress local, std::uint32_t rank) {
  ClusterAddress address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address.value) : "r"(local), "r"(rank));
  return address;
}

/// Loads 16 bytes from `offset` bytes past `address`.
JITGEMM_DEVICE Words<4> load_cluster(ClusterAddress address, std::uint32_t offset) {
  Words<4> words;
  auto& w = words.values;
  asm volatile("ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
               : "r"(address.value + offset)
               : "memory");
  return words;
}

/// Arrives at the cluster's barrier, and publishes this thread's earlier writes.
JITGEMM_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }

/// Arrives without publishing anything, which is much cheaper while stores are in flight.
JITGEMM_DEVICE void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }

/// Waits until every thread of the cluster has arrived or ended.
JITGEMM_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

}  // namespace jitgemm::kernels::ptx
