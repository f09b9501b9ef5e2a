// What keeps the library usable in the child of a fork().
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

namespace jitgemm {

/// Holds off fork() while it lives, so that a child never inherits half-done work such as a compile. Any
/// number may live at once, on one thread or on many, and they never wait for each other.
class ForkDelay {
 public:
  /// If a fork is already waiting, a thread's outermost delay first stands back for up to `courtesy`, so that
  /// a stream of delays cannot starve the fork. It must not stand back for ever: the holder that the fork
  /// waits for may itself be waiting for this thread.
  explicit ForkDelay(std::chrono::milliseconds courtesy);
  ForkDelay() : ForkDelay(std::chrono::milliseconds(1)) {}
  ~ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
};

/// The courtesy for a delay that lasts as long as a compile: enough for the compiles in flight to end.
inline constexpr std::chrono::seconds kCourtesyOfLongWork{3};

/// A lock that the child of a fork() never finds held. Every mutex in the library is taken through it.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkDelay delay_;
  std::lock_guard<std::mutex> lock_;
};

/// How many forks lie between this process and the one that loaded the library. Costs no system call.
[[nodiscard]] std::uint32_t fork_generation();

}  // namespace jitgemm
