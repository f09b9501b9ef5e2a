#include "cache/eviction.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "base/files.hpp"
#include "cache/file_lock.hpp"

namespace jitgemm::cache {
namespace {

constexpr std::chrono::seconds kLedgerWait{2};
/// A write takes milliseconds. The margin is for hosts whose clocks disagree.
constexpr std::chrono::hours kAgeOfAbandonedFile{1};

std::optional<std::uint64_t> read_ledger(const Folder& folder) {
  const std::string text = read_file(folder.ledger()).value_or("");
  std::uint64_t total = 0;
  std::from_chars(text.data(), text.data() + text.size(), total);
  return text == fmt::format("{}\n", total) ? std::optional(total) : std::nullopt;
}

void write_ledger(const Folder& folder, std::uint64_t total) {
  write_file_atomically(folder.ledger(), fmt::format("{}\n", total));
}

void remove_litter(const Inventory& inventory, bool everything) {
  const auto abandoned_before = std::chrono::system_clock::now() - kAgeOfAbandonedFile;
  for (const StoredFile& file : inventory.temporaries) {
    if (everything || file.last_used < abandoned_before) unlink(file.path.c_str());
  }
  // Only a lock without an owner can be taken, and releasing it removes its file.
  for (const auto& path : inventory.locks) const FileLock lock(path, std::chrono::milliseconds(0));
  // This fails, as it should, on each folder that is not empty.
  for (const auto& path : inventory.folders) rmdir(path.c_str());
}

/// If the entries exceed `limit`, cuts them down to `keep`. The caller holds the ledger's lock.
Eviction recount(const Folder& folder, std::uint64_t limit, std::uint64_t keep) {
  Inventory inventory = folder.scan();
  std::uint64_t total = 0;
  for (const StoredFile& file : inventory.entries) total += file.bytes;
  if (total <= limit) keep = limit;

  Eviction eviction;
  std::ranges::sort(inventory.entries, {}, &StoredFile::last_used);
  const StoredFile* stuck = nullptr;
  int reason = 0;
  for (const StoredFile& file : inventory.entries) {
    if (total <= keep && keep > 0) break;
    // In a folder that several users share, some files may not be ours to remove.
    if (unlink(file.path.c_str()) != 0 && errno != ENOENT) {
      reason = errno;
      stuck = &file;
      continue;
    }
    total -= file.bytes;
    eviction = {eviction.entries + 1, eviction.bytes + file.bytes, file.last_used};
  }
  remove_litter(inventory, keep == 0);
  if (stuck != nullptr && total > keep) {
    errno = reason;
    fail_on_file("remove", stuck->path);
  }
  if (total > 0) {
    write_ledger(folder, total);
  } else {
    unlink(folder.ledger().c_str());
  }
  return eviction;
}

}  // namespace

Eviction account_for(const Folder& folder, std::uint64_t bytes, std::uint64_t cap) {
  const std::uint64_t limit = limit_of(cap);
  const FileLock lock(folder.ledger_lock(), kLedgerWait);
  const std::optional<std::uint64_t> total = read_ledger(folder);
  if (!total || *total > limit || bytes > limit - *total) return recount(folder, limit, limit - limit / 10);
  write_ledger(folder, *total + bytes);
  return {};
}

Eviction trim(const Folder& folder, std::uint64_t keep) {
  if (folder.root().empty()) return {};
  const FileLock lock(folder.ledger_lock(), kLedgerWait);
  return recount(folder, keep, keep);
}

}  // namespace jitgemm::cache
