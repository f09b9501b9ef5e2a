// A library that stands in for NVRTC, and edits a kernel's headers on their way to the emulator's compiler.
#pragma once

#include <string>

namespace jitgemm::testing {

struct Patch {
  std::string header;  ///< As kernels include it.
  std::string before;
  std::string after;
  int applied = 0;  ///< How many compiles found `before` in the header, exactly once.
};

/// What the next compiles apply.
[[gnu::visibility("default")]] Patch& patch();

}  // namespace jitgemm::testing
