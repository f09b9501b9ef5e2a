// From a program to its cubin, through the caches.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include <jitgemm/runtime.hpp>
#include <jitgemm/settings.hpp>

#include "base/program.hpp"

namespace jitgemm::jit {

struct Cubin {
  std::string image;
  std::string log;  ///< The compiler's messages, with the assembler's report.
  int registers = 0;
  int stack_bytes = 0;
  int spill_bytes = 0;
  int nvrtc_version = 0;  ///< Of the compiler that made it: 13000 for 13.0.
  bool compiled = false;  ///< By this Compiler, rather than read from disk.
};

/// Thread-safe and fork-safe. It never initialises CUDA, and a hit needs no NVRTC.
class Compiler {
 public:
  /// `lock_wait` is how long to wait for another process's compile of a kernel before repeating it.
  explicit Compiler(const Settings& settings, std::chrono::milliseconds lock_wait = std::chrono::seconds(15));
  ~Compiler();

  /// The cubin from memory, else from disk, else from NVRTC. Threads and processes that want the same one
  /// share one compile. Under Settings::cache_only a miss throws, and `cure` gives the command that fills it.
  std::shared_ptr<const Cubin> cubin(const Program& program, const std::string& architecture,
                                     const std::function<std::string()>& cure = {});

  /// Whether a sound entry for the program is on disk.
  bool is_cached(const Program& program, const std::string& architecture);

  /// Runs NVRTC, with no cache.
  std::string ptx(const Program& program, const std::string& architecture);

  [[nodiscard]] Statistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The program as one file: each header that it reaches is pasted in once, where it is first included.
std::string standalone_source(const Program& program);

}  // namespace jitgemm::jit
