// Compiles a kernel's source for the CPU, with models in place of its inline PTX.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/program.hpp"

namespace jitgemm::emulator {

/// With a kernel's name after it, names the model::Entry that an image exports for that kernel.
inline constexpr std::string_view kEntryPrefix = "jitgemm_entry_";

struct Compiled {
  std::string image;  ///< A shared object, or nothing if the compile failed.
  std::string log;
};

/// `specific` is the "a" of sm_90a. Any number may run at once. Throws if the compiler cannot be started.
Compiled compile_for_host(const Header& source, const std::vector<Header>& headers, int capability,
                          bool specific);

}  // namespace jitgemm::emulator
