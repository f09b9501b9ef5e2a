#pragma once

#include <concepts>
#include <type_traits>

namespace jitgemm {

template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> ceil_div(A value, B divisor) {
  return (value + divisor - 1) / divisor;
}

template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace jitgemm
