#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <map>
#include <mutex>
#include <optional>

#include "base/fork.hpp"

namespace jitgemm {

/// Makes each key's value once and keeps it. Threads that want a value which is being made wait for that one
/// alone. A failure reaches them all and is not kept.
template <class Key, class Value>
class OncePerKey {
 public:
  template <class Make>
  Value get(const Key& key, const Make& make) {
    std::optional<std::promise<Value>> promise;
    std::shared_future<Value> result;
    {
      const ForkSafeLock lock(mutex_);
      Slot& slot = slots_[key];
      // In the child of a fork, the thread that was making the value no longer exists.
      if (!slot.result.valid() || (!slot.done && slot.generation != fork_generation())) {
        slot = {promise.emplace().get_future().share(), fork_generation(), false};
      }
      result = slot.result;
    }
    if (promise) fulfil(key, *promise, make);
    return result.get();
  }

 private:
  struct Slot {
    std::shared_future<Value> result;
    std::uint32_t generation = 0;
    bool done = false;
  };

  template <class Make>
  void fulfil(const Key& key, std::promise<Value>& promise, const Make& make) {
    try {
      Value value = make();
      const ForkSafeLock lock(mutex_);
      promise.set_value(std::move(value));
      slots_[key].done = true;
    } catch (...) {
      const ForkSafeLock lock(mutex_);
      promise.set_exception(std::current_exception());
      slots_.erase(key);
    }
  }

  std::mutex mutex_;
  std::map<Key, Slot> slots_;
};

}  // namespace jitgemm
