// How a warm call finds its plan: without a lock, a string or an allocation.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "base/hash.hpp"
#include "runtime/state.hpp"

namespace jitgemm::runtime {

/// The plans that one thread has used lately, for one operation. `Key` is that operation's problem. What
/// falls out costs a few microseconds to plan again, since its menu and kernels stay with the State.
template <class Key>
class PlanMemo {
 public:
  /// The plan for `key` on the site's device. `make_problem` is called only on a miss.
  template <class MakeProblem>
  static const Plan& find(State& state, const Site& site, const Key& key, MakeProblem make_problem) {
    Set& set = own_sets()[hash({reinterpret_cast<const char*>(&key), sizeof(key)}).bytes[0]];
    for (const Entry& entry : set.entries) {
      if (entry.state == state.id() && entry.device == site.device &&
          std::memcmp(&entry.key, &key, sizeof(key)) == 0) {
        return *entry.plan;
      }
    }
    auto plan = state.plan(make_problem(), target_of(site.driver, site.device));
    Entry& oldest = set.entries[set.insertions++ % kWays];
    oldest = {state.id(), site.device, key, std::move(plan)};
    return *oldest.plan;
  }

 private:
  static_assert(std::has_unique_object_representations_v<Key>);
  static constexpr std::size_t kSets = 256;  ///< One for each value of a byte of the hash.
  static constexpr std::size_t kWays = 4;

  struct Entry {
    std::uint64_t state = 0;
    CUdevice device = 0;
    Key key;
    std::shared_ptr<const Plan> plan;
  };

  struct Set {
    std::array<Entry, kWays> entries;
    std::size_t insertions = 0;
  };
  using Sets = std::array<Set, kSets>;

  /// Static destructors run after those of the thread, and may still make calls. Their sets are never freed.
  static Sets& own_sets() {
    constinit thread_local Sets* sets = nullptr;
    if (sets == nullptr) [[unlikely]] {
      thread_local const struct Cleaner {
        ~Cleaner() { delete std::exchange(sets, nullptr); }
      } cleaner;
      sets = new Sets;
    }
    return *sets;
  }
};

}  // namespace jitgemm::runtime
