// Keeps a cache under its cap. Readers need no protection: an entry is read whole from one open file.
#pragma once

#include <chrono>
#include <cstdint>

#include "cache/folder.hpp"

namespace jitgemm::cache {

struct Eviction {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point latest_use;  ///< Among the entries that went.
};

/// The most bytes that a cap allows. A cap of 0 means none.
constexpr std::uint64_t limit_of(std::uint64_t cap) { return cap == 0 ? UINT64_MAX : cap; }

/// Counts a new entry of `bytes`. If the cache has outgrown `cap`, it is trimmed to nine tenths of
/// that, so that the cost of the scan is spread over many writes. Throws ErrorCode::io_failed.
Eviction account_for(const Folder& folder, std::uint64_t bytes, std::uint64_t cap);

/// Removes the least recently used entries until at most `keep` bytes are left, and whatever dead processes
/// left behind. Throws ErrorCode::io_failed.
Eviction trim(const Folder& folder, std::uint64_t keep);

}  // namespace jitgemm::cache
