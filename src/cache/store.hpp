#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <jitgemm/settings.hpp>

#include "base/log.hpp"
#include "cache/entry.hpp"
#include "cache/folder.hpp"

namespace jitgemm::cache {

/// The writable cache first (with an empty root if there is none), then the read-only ones.
[[nodiscard]] std::vector<Folder> folders_of(const Settings& settings);

/// The caches on disk, as calls see them. Trouble with the disk costs a warning and some time, and never
/// throws. It is safe among threads, processes and hosts, and constructing one touches no file.
class Store {
 public:
  /// Whether a variant would serve.
  using Wanted = std::function<bool(std::uint32_t variant)>;

  /// `lock_wait` bounds the wait for another process that is making the same entry.
  Store(const Settings& settings, std::chrono::milliseconds lock_wait);

  /// The highest wanted variant in the first cache that has a sound one. Removes damaged ones on the way.
  [[nodiscard]] std::optional<Entry> find(const Digest& key, const Wanted& wanted);

  /// Takes the key's lock, looks again, and only then calls `make` and keeps its result.
  Entry find_or_make(const Digest& key, const Wanted& wanted, const std::function<Entry()>& make);

  /// The folders, for a message.
  [[nodiscard]] std::string describe() const;

 private:
  std::optional<Entry> read(const Folder& folder, const Address& address);
  void enforce_cap(std::uint64_t new_bytes);
  /// Runs `work`, and turns a failure of the disk into a warning. Returns whether it succeeded.
  bool tolerate(const std::function<void()>& work);
  void warn_once(const std::string& topic, const std::string& message);

  std::vector<Folder> folders_;
  bool named_;
  std::uint64_t cap_;
  std::chrono::milliseconds lock_wait_;
  /// A little early, because the clock that stamps files lags.
  std::chrono::system_clock::time_point opened_ = std::chrono::system_clock::now() - std::chrono::seconds(1);
  Log log_;
  std::mutex mutex_;
  std::set<std::string> warned_;
};

}  // namespace jitgemm::cache
