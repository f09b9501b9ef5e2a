// Between the public classes, each of which is only a shared pointer, and what they point to.
#pragma once

#include <utility>

#include <jitgemm/export.hpp>

namespace jitgemm {

struct detail::Access {
  template <class Handle, class Pointer>
  static Handle wrap(Pointer state) {
    return Handle(std::move(state));
  }

  template <class Handle>
  static auto& unwrap(const Handle& handle) {
    return *handle.state_;
  }
};

/// The public object for an internal one: `handle<Plan>(plan)`.
template <class Handle, class Pointer>
Handle handle(Pointer state) {
  return detail::Access::wrap<Handle>(std::move(state));
}

/// The internal object that a public one stands for.
template <class Handle>
auto& behind(const Handle& handle) {
  return detail::Access::unwrap(handle);
}

}  // namespace jitgemm
