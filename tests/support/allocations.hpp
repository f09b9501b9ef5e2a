// Counts calls of operator new. One file of a program includes it, and the program links with --wrap=_Znwm.
#pragma once

#include <cstddef>

namespace jitgemm::testing {
inline thread_local std::size_t allocations = 0;
}

// The linker sends this program's own calls of operator new here.
void* real_new(std::size_t bytes) __asm__("__real__Znwm");
[[gnu::used]] inline void* counting_new(std::size_t bytes) __asm__("__wrap__Znwm");
inline void* counting_new(std::size_t bytes) {
  ++jitgemm::testing::allocations;
  return real_new(bytes);
}
