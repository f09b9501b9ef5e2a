#include "cache/folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "base/files.hpp"

namespace jitgemm::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kShardDigits = 2;
constexpr std::string_view kLedger = "size";
constexpr std::string_view kLockSuffix = ".lock";

std::string entry_name(std::uint32_t variant) { return fmt::format("{}.entry", variant); }

std::optional<std::uint32_t> parse_entry_name(std::string_view name) {
  std::uint32_t variant = 0;
  std::from_chars(name.data(), name.data() + name.size(), variant);
  return name == entry_name(variant) ? std::optional(variant) : std::nullopt;
}

bool is_lock_name(std::string_view name) {
  if (!name.ends_with(kLockSuffix)) return false;
  name.remove_suffix(kLockSuffix.size());
  return name == kLedger || Digest::from_hex(name);
}

/// Skips a file that has gone since it was listed.
void add_file(std::vector<StoredFile>& files, fs::path path, const Address& address = {}) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  using std::chrono::system_clock;
  const auto modified =
      system_clock::from_time_t(status.st_mtim.tv_sec) +
      std::chrono::duration_cast<system_clock::duration>(std::chrono::nanoseconds(status.st_mtim.tv_nsec));
  files.push_back({std::move(path), static_cast<std::uint64_t>(status.st_size), modified, address});
}

void scan_key(const fs::path& folder, const Digest& key, Inventory& inventory) {
  for (const std::string& name : list_directory(folder)) {
    if (const auto variant = parse_entry_name(name)) {
      add_file(inventory.entries, folder / name, {key, *variant});
    } else if (parse_entry_name(target_of_temporary(name).value_or(""))) {
      add_file(inventory.temporaries, folder / name);
    }
  }
  inventory.folders.push_back(folder);
}

}  // namespace

Folder::Folder(fs::path root)
    : root_(std::move(root)), versioned_(root_ / fmt::format("v{}", kFormatVersion)) {}

fs::path Folder::folder_of(const Digest& key) const {
  const std::string hex = key.hex();
  return versioned_ / hex.substr(0, kShardDigits) / hex;
}

fs::path Folder::entry(const Address& address) const {
  return folder_of(address.key) / entry_name(address.variant);
}
fs::path Folder::lock(const Digest& key) const { return (locks() / key.hex()) += kLockSuffix; }
fs::path Folder::ledger() const { return versioned_ / kLedger; }
fs::path Folder::ledger_lock() const { return (locks() / kLedger) += kLockSuffix; }

std::vector<std::uint32_t> Folder::variants(const Digest& key) const {
  std::vector<std::uint32_t> found;
  if (root_.empty()) return found;
  for (const std::string& name : list_directory(folder_of(key))) {
    if (const auto variant = parse_entry_name(name)) found.push_back(*variant);
  }
  std::ranges::sort(found, std::greater{});
  return found;
}

Inventory Folder::scan(std::string_view prefix) const {
  Inventory inventory;
  if (root_.empty()) return inventory;
  for (const std::string& shard : list_directory(versioned_)) {
    if (target_of_temporary(shard) == kLedger) add_file(inventory.temporaries, versioned_ / shard);
    const bool is_shard =
        shard.size() == kShardDigits && shard.find_first_not_of("0123456789abcdef") == std::string::npos;
    if (!is_shard || !shard.starts_with(prefix.substr(0, kShardDigits))) continue;
    for (const std::string& name : list_directory(versioned_ / shard)) {
      const std::optional<Digest> key = Digest::from_hex(name);
      if (key && name.starts_with(shard) && name.starts_with(prefix))
        scan_key(versioned_ / shard / name, *key, inventory);
    }
    inventory.folders.push_back(versioned_ / shard);
  }
  for (const std::string& name : list_directory(locks())) {
    if (is_lock_name(name)) inventory.locks.push_back(locks() / name);
  }
  return inventory;
}

}  // namespace jitgemm::cache
