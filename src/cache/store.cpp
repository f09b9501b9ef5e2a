#include "cache/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/cache_directory.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/fork.hpp"
#include "cache/eviction.hpp"
#include "cache/file_lock.hpp"

namespace jitgemm::cache {

std::vector<Folder> folders_of(const Settings& settings) {
  std::vector<Folder> folders = {Folder(cache_directory(settings))};
  for (const std::string& layer : settings.cache_path) {
    std::error_code ignored;
    const std::filesystem::path root = std::filesystem::absolute(layer, ignored);
    if (!root.empty() && std::ranges::count(folders, root, &Folder::root) == 0) folders.emplace_back(root);
  }
  return folders;
}

Store::Store(const Settings& settings, std::chrono::milliseconds lock_wait)
    : folders_(folders_of(settings)),
      named_(!settings.cache_dir.empty()),
      cap_(settings.cache_max_size),
      lock_wait_(lock_wait),
      log_(settings) {}

std::optional<Entry> Store::find(const Digest& key, const Wanted& wanted) {
  for (const Folder& folder : folders_) {
    std::vector<std::uint32_t> variants;
    tolerate([&] { variants = folder.variants(key); });
    for (const std::uint32_t variant : variants) {
      if (!wanted(variant)) continue;
      if (std::optional<Entry> entry = read(folder, {key, variant})) return entry;
    }
  }
  return std::nullopt;
}

std::optional<Entry> Store::read(const Folder& folder, const Address& address) {
  const std::filesystem::path path = folder.entry(address);
  std::optional<std::string> bytes;
  tolerate([&] { bytes = read_file(path); });
  if (!bytes) return std::nullopt;

  const bool writable = &folder == &folders_.front();
  std::variant<Entry, Damage> decoded = decode(*bytes, address);
  if (const auto* damage = std::get_if<Damage>(&decoded)) {
    const bool removed = writable && unlink(path.c_str()) == 0;
    warn_once(path, fmt::format("{} the damaged cache entry {}: {}", removed ? "removed" : "ignoring",
                                path.string(), damage->reason));
    return std::nullopt;
  }
  // Access times are often switched off, so eviction goes by this. On a read-only disk it fails, harmlessly.
  if (writable) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::get<Entry>(std::move(decoded));
}

Entry Store::find_or_make(const Digest& key, const Wanted& wanted, const std::function<Entry()>& make) {
  const Folder& folder = folders_.front();
  const bool writable = tolerate([&] {
    create_cache_directory(folder.root(), named_);
    make_directories(folder.locks());
  });
  if (!writable) {
    std::optional<Entry> found = find(key, wanted);
    return found ? *std::move(found) : make();
  }

  std::optional<FileLock> lock(std::in_place, folder.lock(key), lock_wait_);
  if (lock->outcome() == FileLock::Outcome::busy) {
    log_.warning("another process has held {} for {} ms; going on without it", folder.lock(key).string(),
                 lock_wait_.count());
  } else if (lock->outcome() == FileLock::Outcome::unsupported) {
    log_.debug("cannot lock {}, so other processes may repeat this work", folder.lock(key).string());
  }
  if (std::optional<Entry> found = find(key, wanted)) return *std::move(found);

  // The caller gets the entry from memory: on a network file system a new file may stay invisible for a
  // while.
  Entry entry = make();
  const std::string bytes = encode(entry);
  const bool published = tolerate([&] { write_file_atomically(folder.entry(entry.address), bytes); });
  lock.reset();
  if (published) tolerate([&] { enforce_cap(bytes.size()); });
  return entry;
}

std::string Store::describe() const {
  std::string text;
  for (const Folder& folder : folders_) text += (text.empty() ? "" : " or ") + folder.root().string();
  return text.empty() ? "JITGEMM_CACHE_DIR, which is unset" : text;
}

void Store::enforce_cap(std::uint64_t new_bytes) {
  const Folder& folder = folders_.front();
  const Eviction eviction = account_for(folder, new_bytes, cap_);
  if (eviction.entries == 0) return;
  log_.info("evicted {} entries ({} bytes) from {}", eviction.entries, eviction.bytes,
            folder.root().string());
  if (eviction.latest_use > opened_) {
    warn_once("cap",
              fmt::format("the cap of {} bytes on {} is evicting kernels that were used since this program "
                          "started. Raise JITGEMM_CACHE_MAX_SIZE to keep them",
                          cap_, folder.root().string()));
  }
}

bool Store::tolerate(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    warn_once(
        "disk",
        fmt::format("{}. Kernels that cannot be cached on disk stay in memory; set JITGEMM_CACHE_DIR to "
                    "a writable folder to keep them",
                    error.what()));
    return false;
  }
}

void Store::warn_once(const std::string& topic, const std::string& message) {
  bool first = false;
  {
    const ForkSafeLock lock(mutex_);
    first = warned_.insert(topic).second;
  }
  if (first) {
    log_.warning("{}", message);
  } else {
    log_.debug("{}", message);
  }
}

}  // namespace jitgemm::cache
