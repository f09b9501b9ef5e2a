#pragma once

#include "ptx/cluster.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::emulator::model {

JITGEMM_FROM_SM90 void mbarrier_init(SharedAddress barrier, unsigned arrivals, Place place = here());
JITGEMM_FROM_SM90 void mbarrier_init_fence();
JITGEMM_FROM_SM90 void mbarrier_arrive(SharedAddress barrier, Place place = here());
JITGEMM_FROM_SM90 void mbarrier_arrive(ClusterAddress barrier, Place place = here());
JITGEMM_FROM_SM90 void mbarrier_arrive_and_expect(SharedAddress barrier, unsigned bytes,
                                                  Place place = here());
JITGEMM_FROM_SM90 void send(ClusterAddress destination, unsigned value, ClusterAddress barrier,
                            Place place = here());
JITGEMM_FROM_SM90 void async_copy_arrive(SharedAddress barrier, Place place = here());
JITGEMM_FROM_SM90 void mbarrier_wait(SharedAddress barrier, unsigned parity, Place place = here());

}  // namespace jitgemm::emulator::model
