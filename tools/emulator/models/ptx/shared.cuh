#pragma once

#include "model.cuh"
#include "params/types.cuh"
#include "std/bit.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::emulator::model {

using SharedAddress = unsigned;

JITGEMM_MODEL SharedAddress shared_base();

namespace untyped {
JITGEMM_MODEL void load_shared(void* value, SharedAddress address, unsigned bytes, Place place);
JITGEMM_MODEL void store_shared(SharedAddress address, const void* value, unsigned bytes, Place place);
}  // namespace untyped

template <class T>
T load_shared(SharedAddress address, Place place = here()) {
  T value;
  untyped::load_shared(&value, address, sizeof(T), place);
  return value;
}

template <class T>
void store_shared(SharedAddress address, T value, Place place = here()) {
  untyped::store_shared(address, &value, sizeof(T), place);
}

/// A block's threads take turns, so nothing comes between the load and the store.
inline void increment_shared(SharedAddress address, Place place = here()) {
  store_shared(address, load_shared<unsigned>(address, place) + 1, place);
}

JITGEMM_FROM_SM90 void store_matrices(SharedAddress row_address, kernels::Words<4> words,
                                      Place place = here());

JITGEMM_FROM_SM90 void fence_for_async_proxy();

}  // namespace jitgemm::emulator::model
