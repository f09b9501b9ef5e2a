#pragma once

#include "base/files.hpp"
#include "cache/store.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::sandbox {

inline bool any_variant(std::uint32_t /*variant*/) { return true; }

/// A different entry for each number, all of one size.
inline cache::Entry numbered_entry(int number, std::uint32_t variant = 7) {
  std::string payload = std::to_string(number);
  payload.resize(40'000, '.');
  return {{hash(std::to_string(number)), variant}, payload, {{"source", "text"}}};
}

class StoreTest : public WithCache {
 protected:
  /// As a new process would. By default it would wait for a lock for longer than any test runs.
  cache::Store open(std::chrono::milliseconds lock_wait = std::chrono::hours(1)) {
    return {settings, lock_wait};
  }

  /// Asks for an entry, checks it, and returns whether it had to be made.
  static bool had_to_make(cache::Store& store, int number) {
    const cache::Entry entry = numbered_entry(number);
    bool made = false;
    std::optional<cache::Entry> result = store.find(entry.address.key, any_variant);
    if (!result) {
      result = store.find_or_make(entry.address.key, any_variant, [&] {
        made = true;
        return cache::Entry(entry);
      });
    }
    EXPECT_TRUE(result == entry);
    return made;
  }
  static bool had_to_make(cache::Store&& store, int number) { return had_to_make(store, number); }

  [[nodiscard]] cache::Folder folder() const { return cache::folders_of(settings).front(); }
  [[nodiscard]] fs::path path_of(int number) const { return folder().entry(numbered_entry(number).address); }
};

}  // namespace jitgemm::sandbox
