#pragma once

#include "std/qualifiers.cuh"

namespace jitgemm::kernels::std {

// Unlike the standard's, these take values: device code cannot bind a reference to a constexpr variable.

template <class T>
JITGEMM_HOST_DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
JITGEMM_HOST_DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

}  // namespace jitgemm::kernels::std
