// Runs the built programs as a user does.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "support/build_directory.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

struct Outcome {
  int status;  ///< Or minus the signal that ended it.
  std::string output;
  std::string errors;
};

inline std::string built_program(const char* name) { return build_directory() / "bin" / name; }

/// Runs a program from PATH. `env` sets its variables: {"env", "NAME=value", program, ...}.
inline Outcome run_and_capture(std::vector<std::string> words) {
  constexpr int kNotRun = 127;
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const sandbox::ScratchFolder folder;
  sandbox::Child child([&] {
    if (std::freopen((folder / "output").c_str(), "w", stdout) == nullptr) return kNotRun;
    if (std::freopen((folder / "errors").c_str(), "w", stderr) == nullptr) return kNotRun;
    // The program takes the child's place, so that the child's time limit ends the program itself.
    execvp(arguments.front(), arguments.data());
    return kNotRun;
  });
  const int status = child.wait();
  return {status, read_file(folder / "output").value_or(""), read_file(folder / "errors").value_or("")};
}

}  // namespace jitgemm::testing
