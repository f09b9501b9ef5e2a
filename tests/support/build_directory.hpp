#pragma once

#include <filesystem>

namespace jitgemm::testing {

/// The folder that holds bin/ and lib/, found from the running program, since a build may be moved.
[[nodiscard]] inline std::filesystem::path build_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace jitgemm::testing
