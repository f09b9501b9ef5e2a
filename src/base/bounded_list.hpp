#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace jitgemm {

/// A list on the stack that never touches its unused room, as clearing an array would in a warm call.
template <class T, std::size_t kCapacity>
class BoundedList {
 public:
  BoundedList() {}  // NOLINT(modernize-use-equals-default): that would be deleted, because of the union.

  /// There must be room.
  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    T* item = std::construct_at(&items[size_], std::forward<Arguments>(arguments)...);
    ++size_;
    return *item;
  }

  [[nodiscard]] std::span<const T> all() const { return {items, size_}; }

 private:
  static_assert(std::is_trivially_destructible_v<T>);

  union {
    T items[kCapacity];
  };
  std::size_t size_ = 0;
};

}  // namespace jitgemm
