#pragma once

#include "std/qualifiers.cuh"

namespace jitgemm::kernels::std {

template <class To, class From>
JITGEMM_HOST_DEVICE constexpr To bit_cast(const From& from) noexcept {
  return __builtin_bit_cast(To, from);
}

}  // namespace jitgemm::kernels::std
