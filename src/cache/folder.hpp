// The names of the files in one cache.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "cache/entry.hpp"

namespace jitgemm::cache {

struct StoredFile {
  std::filesystem::path path;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used;  ///< The modification time, which each hit renews.
  Address address;                                  ///< Only of an entry.
};

/// The cache's own files. Nothing else is ever listed here, so nothing else is ever deleted.
struct Inventory {
  std::vector<StoredFile> entries;
  std::vector<StoredFile> temporaries;
  std::vector<std::filesystem::path> locks;
  std::vector<std::filesystem::path> folders;  ///< Those that hold entries, each before its parent.
};

class Folder {
 public:
  explicit Folder(std::filesystem::path root);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  [[nodiscard]] std::filesystem::path entry(const Address& address) const;
  [[nodiscard]] std::filesystem::path locks() const { return versioned_ / "locks"; }
  [[nodiscard]] std::filesystem::path lock(const Digest& key) const;
  /// Holds a running total of the entries' sizes, which saves a scan on each write.
  [[nodiscard]] std::filesystem::path ledger() const;
  [[nodiscard]] std::filesystem::path ledger_lock() const;

  /// The variants on file for one key, highest first. Its cost does not grow with the cache.
  [[nodiscard]] std::vector<std::uint32_t> variants(const Digest& key) const;

  /// Walks the entries whose keys, in hex, start with `prefix`.
  [[nodiscard]] Inventory scan(std::string_view prefix = {}) const;

 private:
  [[nodiscard]] std::filesystem::path folder_of(const Digest& key) const;

  std::filesystem::path root_;
  std::filesystem::path versioned_;
};

}  // namespace jitgemm::cache
