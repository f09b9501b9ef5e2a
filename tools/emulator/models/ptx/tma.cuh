#pragma once

#include "params/tensor_map.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::emulator::model {

struct BoxOrigin {
  unsigned inner, outer, matrix;
};

enum class Eviction : kernels::std::uint64_t { normal, first };  // NOLINT(performance-enum-size)

JITGEMM_FROM_SM90 void prefetch_tensor_map(const kernels::CUtensorMap& map, Place place = here());
JITGEMM_FROM_SM90 void tma_prefetch(const kernels::CUtensorMap& map, BoxOrigin origin, Place place = here());
JITGEMM_FROM_SM90 void tma_prefetch(const void* address, unsigned bytes, Place place = here());
JITGEMM_FROM_SM90 void tma_load(SharedAddress destination, const kernels::CUtensorMap& map, BoxOrigin origin,
                                SharedAddress barrier, Eviction eviction, Place place = here());
JITGEMM_FROM_SM90 void tma_load_multicast(SharedAddress destination, const kernels::CUtensorMap& map,
                                          BoxOrigin origin, SharedAddress barrier, unsigned short ranks,
                                          Eviction eviction, Place place = here());
JITGEMM_FROM_SM90 void tma_store(const kernels::CUtensorMap& map, BoxOrigin origin, SharedAddress source,
                                 Eviction eviction = Eviction::normal, Place place = here());
JITGEMM_FROM_SM90 void tma_store_commit();

namespace untyped {
JITGEMM_FROM_SM90 void tma_store_wait(unsigned pending, Place place);
}  // namespace untyped

template <int kPending>
void tma_store_wait(Place place = here()) {
  untyped::tma_store_wait(kPending, place);
}

}  // namespace jitgemm::emulator::model
