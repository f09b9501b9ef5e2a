#pragma once

#include "model.cuh"
#include "params/types.cuh"
#include "std/bit.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::emulator::model {

namespace untyped {
JITGEMM_MODEL void load_global(void* value, const void* address, unsigned bytes, Place place);
JITGEMM_MODEL void store_global(void* address, const void* value, unsigned bytes, Place place);
JITGEMM_MODEL unsigned peek_global(const void* address, Place place);
}  // namespace untyped

template <class T>
T load_global(const T* address, bool live = true, Place place = here()) {
  T value{};
  if (live) untyped::load_global(&value, address, sizeof(T), place);
  return value;
}

inline kernels::Words<4> load_global_last_use(const kernels::Words<4>* address, bool live,
                                              Place place = here()) {
  return load_global(address, live, place);
}

template <class T>
T peek_global(const T* address, bool live = true, Place place = here()) {
  return kernels::std::bit_cast<T>(live ? untyped::peek_global(address, place) : 0);
}

JITGEMM_MODEL void prefetch_global(const void* address, bool live, Place place = here());

template <class T>
void store_global(T* address, T value, bool live = true, Place place = here()) {
  if (live) untyped::store_global(address, &value, sizeof(T), place);
}

inline kernels::Words<4> load_from_other_block(const kernels::Words<4>* address, bool live = true,
                                               Place place = here()) {
  return load_global(address, live, place);
}

JITGEMM_MODEL unsigned read_counter(const unsigned* counter, Place place = here());
JITGEMM_MODEL unsigned increment_counter(unsigned* counter, unsigned last, Place place = here());

}  // namespace jitgemm::emulator::model
