#pragma once

#include <string>

namespace jitgemm::capi {

/// The text that a thread keeps between calls.
struct PerThread {
  std::string message;
  /// Room for Options::config, so that a warm call with a pinned kernel allocates nothing.
  std::string spare_config;
};

/// Throws std::bad_alloc if the thread has none and there is no room for one.
PerThread& per_thread();

}  // namespace jitgemm::capi
