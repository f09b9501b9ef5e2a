#pragma once

#include "model.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::emulator::model {

inline constexpr int kCapability = JITGEMM_CAPABILITY;

JITGEMM_MODEL unsigned thread_index();
JITGEMM_MODEL unsigned block_index();
JITGEMM_MODEL unsigned block_count();

JITGEMM_MODEL void sync_warp(Place place = here());
JITGEMM_MODEL void sync_block(Place place = here());
JITGEMM_MODEL unsigned shuffle(unsigned value, unsigned source, Place place = here());
JITGEMM_FROM_SM90 bool elect_one(Place place = here());
JITGEMM_MODEL void barrier_sync(unsigned id, unsigned threads, Place place = here());
JITGEMM_MODEL void barrier_arrive(unsigned id, unsigned threads, Place place = here());

JITGEMM_FROM_SM90A void set_registers(int registers, Place place);

template <int kRegisters>
void shrink_registers(Place place = here()) {
  set_registers(kRegisters, place);
}

template <int kRegisters>
void grow_registers(Place place = here()) {
  set_registers(kRegisters, place);
}

JITGEMM_MODEL void wait_for_previous_kernel(Place place = here());
inline void allow_next_kernel() {}

}  // namespace jitgemm::emulator::model
