// A kernel's first loads from memory take microseconds, which it can spend while the previous kernel ends.
//
// So it finds its first work twice. Before the wait it guesses, from indices that may yet change, and only
// prefetches into L2. After the wait it reads them again. A wrong guess costs some traffic and nothing else.
#pragma once

#include "ptx/global.cuh"
#include "ptx/thread.cuh"

namespace jitgemm::kernels {

enum class Reading : std::uint8_t { guessing, settled };

template <Reading kReading, class T>
JITGEMM_DEVICE T read_word(const T* address, bool live = true) {
  return kReading == Reading::guessing ? ptx::peek_global(address, live) : ptx::load_global(address, live);
}

/// Waits for the previous kernel and lets the next start, the first time that a loop calls it just before its
/// loads. If the wait stood before the loop, the assembler would move it above the arithmetic that finds the
/// first load, which can as well be done meanwhile.
class LateWait {
 public:
  JITGEMM_DEVICE void operator()() {
    if (has_waited_) return;
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    has_waited_ = true;
  }

 private:
  bool has_waited_ = false;
};

}  // namespace jitgemm::kernels
