#pragma once

#include "ptx/shared.cuh"

namespace jitgemm::emulator::model {

namespace untyped {
JITGEMM_FROM_SM80 void async_copy(SharedAddress destination, const void* source, unsigned bytes,
                                  unsigned live_bytes, Place place);
JITGEMM_FROM_SM80 void async_copy_wait(unsigned pending);
}  // namespace untyped

template <int kBytes>
void async_copy(SharedAddress destination, const void* source, unsigned live_bytes, Place place = here()) {
  static_assert(kBytes == 4 || kBytes == 16);
  untyped::async_copy(destination, source, kBytes, live_bytes, place);
}

JITGEMM_FROM_SM80 void async_copy_commit();

template <int kPending>
void async_copy_wait() {
  untyped::async_copy_wait(kPending);
}

}  // namespace jitgemm::emulator::model
