// A kernel's first loads from memory take microseconds, which it can spend while the previous kernel ends.
//
// So it finds its first work twice. Before the wait it guesses, from indices that may yet change, and only
// prefetches into L2. After the wait it reads them again. A wrong guess costs some traffic and nothing else.
#pragma once

#include "ptx/global.cuh"

namespace jitgemm::kernels {

enum class Reading : std::uint8_t { guessing, settled };

template <Reading kReading, class T>
JITGEMM_DEVICE T read_word(const T* address, bool live = true) {
  return kReading == Reading::guessing ? ptx::peek_global(address, live) : ptx::load_global(address, live);
}

}  // namespace jitgemm::kernels
