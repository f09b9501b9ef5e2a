#pragma once

#include "ptx/shared.cuh"

namespace jitgemm::emulator::model {

struct ClusterAddress {
  unsigned value;
};

JITGEMM_FROM_SM90 ClusterAddress in_block(SharedAddress local, unsigned rank);
JITGEMM_FROM_SM90 kernels::Words<4> load_cluster(ClusterAddress address, unsigned offset,
                                                 Place place = here());
JITGEMM_FROM_SM90 void cluster_arrive(Place place = here());
inline void cluster_arrive_relaxed(Place place = here()) { cluster_arrive(place); }
JITGEMM_FROM_SM90 void cluster_wait(Place place = here());

}  // namespace jitgemm::emulator::model
