#pragma once

#include <utility>

#include <fmt/core.h>

#include <jitgemm/error.hpp>

namespace jitgemm {

/// Throws an Error. A message names the argument, its value, the rule that it breaks and the fix.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Arguments...> format,
                                                 Arguments&&... arguments) {
  throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Throws an Error that blames the caller's input.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail(ErrorCode::invalid_argument, format, std::forward<Arguments>(arguments)...);
}

}  // namespace jitgemm
