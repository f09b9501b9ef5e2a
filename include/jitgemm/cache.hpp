// Inspection and upkeep of the kernel cache. Calls need none of this. Each function is safe while other
// processes use the cache, and throws ErrorCode::io_failed if the disk refuses.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/export.hpp>
#include <jitgemm/settings.hpp>

namespace jitgemm {

/// One compiled kernel on disk.
struct CacheEntry {
  std::string key = {};  ///< 32 hex digits. Different NVRTC versions' entries for one kernel share it.
  std::string path = {};
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used = {};
  int nvrtc_version = 0;  ///< 13000 for 13.0.
  /// Why the entry cannot be used. The fields below are filled in only if this is empty.
  std::string damage = {};
  std::string name = {};
  std::string architecture = {};
  std::string flags = {};
  std::string source = {};
  std::string log = {};  ///< The compiler's messages, with the assembler's report.
};

struct CacheUsage {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

class JITGEMM_API Cache {
 public:
  explicit Cache(Settings settings = Settings::from_environment());

  /// The writable folder, which need not exist yet. Empty if the settings and the environment give none.
  [[nodiscard]] std::string directory() const;

  /// Reads and checks the entries whose keys start with `prefix`, read-only caches included. The most
  /// recently used comes first.
  [[nodiscard]] std::vector<CacheEntry> entries(std::string_view prefix = {}) const;

  /// What the writable folder holds.
  [[nodiscard]] CacheUsage usage() const;

  /// Removes damaged entries, what dead processes left behind, and the least recently used entries beyond
  /// Settings::cache_max_size. Returns the entries that went.
  CacheUsage prune();

  /// Removes every entry of the writable folder, and no other file. Returns what went.
  CacheUsage clear();

 private:
  Settings settings_;
};

}  // namespace jitgemm
