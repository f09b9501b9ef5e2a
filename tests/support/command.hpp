// Runs the built programs as a user does.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "support/backend.hpp"
#include "support/process.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

inline std::string built_program(const char* name) { return build_directory() / "bin" / name; }

/// Runs a program from PATH. `env` sets its variables: {"env", "NAME=value", program, ...}.
inline Outcome run_and_capture(const std::vector<std::string>& words) {
  constexpr int kNotRun = 127;
  const sandbox::ScratchFolder folder;
  sandbox::Child child([&] {
    if (std::freopen((folder / "output").c_str(), "w", stdout) == nullptr) return kNotRun;
    if (std::freopen((folder / "errors").c_str(), "w", stderr) == nullptr) return kNotRun;
    return tools::run_program(words).value_or(kNotRun);
  });
  const int status = child.wait();
  return {status, read_file(folder / "output").value_or(""), read_file(folder / "errors").value_or("")};
}

}  // namespace jitgemm::testing
