#pragma once

#include <string>

#include "jit/compiler.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::sandbox {

inline const std::string kHopper = "sm_90a";

/// A different kernel for each number, and about the quickest that there is to compile.
inline Program tiny_program(int number = 0) {
  return {
      "tiny", "extern \"C\" __global__ void tiny(int* out) { *out = " + std::to_string(number) + "; }\n", {}};
}

class CompilerTest : public WithCache {
 protected:
  CompilerTest() { settings.nvrtc = Settings::from_environment().nvrtc; }

  /// Through a new Compiler, as another run of a program would.
  std::shared_ptr<const jit::Cubin> cubin(const Program& program = tiny_program()) {
    return jit::Compiler(settings).cubin(program, kHopper);
  }

  bool is_cached(const Program& program = tiny_program()) {
    return jit::Compiler(settings).is_cached(program, kHopper);
  }
};

}  // namespace jitgemm::sandbox
