#include <jitgemm/cache.hpp>

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "base/cache_directory.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "cache/eviction.hpp"
#include "cache/store.hpp"
#include "jit/recipe.hpp"

namespace jitgemm {
namespace {

/// Nothing if the file has gone since it was listed. Reading it does not count as a use.
std::optional<std::variant<cache::Entry, cache::Damage>> read_entry(const cache::StoredFile& file) {
  const std::optional<std::string> bytes = read_file(file.path);
  if (!bytes) return std::nullopt;
  return cache::decode(*bytes, file.address);
}

std::optional<CacheEntry> describe(const cache::StoredFile& file) {
  CacheEntry result{.key = file.address.key.hex(),
                    .path = file.path,
                    .bytes = file.bytes,
                    .last_used = file.last_used,
                    .nvrtc_version = static_cast<int>(file.address.variant)};
  try {
    const auto decoded = read_entry(file);
    if (!decoded) return std::nullopt;
    if (const auto* entry = std::get_if<cache::Entry>(&*decoded)) {
      result.name = entry->note(jit::note::kName);
      result.architecture = entry->note(jit::note::kArchitecture);
      result.flags = entry->note(jit::note::kFlags);
      result.source = entry->note(jit::note::kSource);
      result.log = entry->note(jit::note::kLog);
    } else {
      result.damage = std::get<cache::Damage>(*decoded).reason;
    }
  } catch (const Error& error) {
    result.damage = error.what();
  }
  return result;
}

cache::Folder writable_folder(const Settings& settings) { return cache::Folder(cache_directory(settings)); }

}  // namespace

Cache::Cache(Settings settings) : settings_(std::move(settings)) {}

std::string Cache::directory() const { return cache_directory(settings_); }

std::vector<CacheEntry> Cache::entries(std::string_view prefix) const {
  std::vector<CacheEntry> entries;
  for (const cache::Folder& folder : cache::folders_of(settings_)) {
    for (const cache::StoredFile& file : folder.scan(prefix).entries) {
      if (std::optional<CacheEntry> entry = describe(file)) entries.push_back(*std::move(entry));
    }
  }
  std::ranges::stable_sort(entries, std::greater{}, &CacheEntry::last_used);
  return entries;
}

CacheUsage Cache::usage() const {
  CacheUsage usage;
  for (const cache::StoredFile& file : writable_folder(settings_).scan().entries) {
    usage = {usage.entries + 1, usage.bytes + file.bytes};
  }
  return usage;
}

CacheUsage Cache::prune() {
  const cache::Folder folder = writable_folder(settings_);
  CacheUsage damaged;
  for (const cache::StoredFile& file : folder.scan().entries) {
    const auto decoded = read_entry(file);
    if (!decoded || std::holds_alternative<cache::Entry>(*decoded)) continue;
    if (unlink(file.path.c_str()) != 0 && errno != ENOENT) fail_on_file("remove", file.path);
    damaged = {damaged.entries + 1, damaged.bytes + file.bytes};
  }
  const cache::Eviction evicted = cache::trim(folder, cache::limit_of(settings_.cache_max_size));
  return {damaged.entries + evicted.entries, damaged.bytes + evicted.bytes};
}

CacheUsage Cache::clear() {
  const cache::Eviction evicted = cache::trim(writable_folder(settings_), 0);
  return {evicted.entries, evicted.bytes};
}

}  // namespace jitgemm
