#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/files.hpp"
#include "base/fork.hpp"

namespace jitgemm::cache {

/// A lock between processes, and between threads. The kernel frees it when its owner dies, and a fork waits
/// until it is released, since the child would keep it alive. Its file exists only while it is held.
///
/// It only saves duplicate work, so failing to get it is no error: nothing's soundness may depend on it.
class FileLock {
 public:
  enum class Outcome : std::uint8_t { held, busy, unsupported };

  /// Tries for up to `wait`.
  FileLock(std::filesystem::path path, std::chrono::milliseconds wait);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome attempt();

  std::filesystem::path path_;
  Outcome outcome_ = Outcome::busy;
  std::optional<ForkDelay> delay_;  // Declared first, so that it outlives the descriptor.
  std::optional<Descriptor> file_;
};

}  // namespace jitgemm::cache
