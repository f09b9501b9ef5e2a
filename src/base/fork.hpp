// What keeps the library usable in the child of a fork().
#pragma once

#include <mutex>

namespace jitgemm {

/// Holds off fork() while it lives, so that a child never inherits half-done work such as a compile. Any
/// number may live at once, on one thread or on many, and they never wait for each other.
class ForkDelay {
 public:
  ForkDelay();
  ~ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
};

/// A lock that the child of a fork() never finds held. Every mutex in the library is taken through it.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkDelay delay_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace jitgemm
