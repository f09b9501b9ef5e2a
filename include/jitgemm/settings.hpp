#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/export.hpp>

namespace jitgemm {

enum class LogLevel : std::uint8_t { off, warning, info, debug };

/// Each field but the last mirrors the environment variable JITGEMM_<FIELD>.
struct JITGEMM_API Settings {
  /// Where compiled kernels are kept. Empty means $XDG_CACHE_HOME/jitgemm, or else ~/.cache/jitgemm.
  std::string cache_dir = {};
  /// Further caches that are read and never written.
  std::vector<std::string> cache_path = {};
  /// In bytes. Beyond it the least recently used entries go. 0 means no limit.
  std::uint64_t cache_max_size = std::uint64_t{1} << 30U;
  /// Makes a miss an error instead of a compile.
  bool cache_only = false;
  /// A problem file to which each new problem is appended.
  std::string record = {};
  LogLevel log = LogLevel::warning;
  /// Compiles with line information, for profilers and compute-sanitizer.
  bool lineinfo = false;
  /// The NVRTC library to open, instead of searching for one.
  std::string nvrtc = {};
  /// The CUDA driver library to open, instead of libcuda.so.1.
  std::string driver = {};
  /// Receives log messages in place of stderr. It may be called from any thread.
  std::function<void(LogLevel, std::string_view)> log_callback = {};

  /// The defaults, overridden by the environment. Throws Error if a variable's value is not understood.
  [[nodiscard]] static Settings from_environment();
};

}  // namespace jitgemm
