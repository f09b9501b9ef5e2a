// Rules that several operations share.
#pragma once

#include <cmath>

#include <jitgemm/dual_gemm.hpp>

#include "base/error.hpp"

namespace jitgemm::ops {

/// What is wrong with a problem that no kernel can be launched for.
inline const char* too_many_tiles(bool is_pinned) {
  return is_pinned ? "has more tiles than its config can take; leave the config to the library"
                   : "has more tiles than one launch can take; split the call";
}

/// Refuses a number that was cast to a public enum, but lies past its last enumerator.
template <class Enum>
void check_enum(const char* name, Enum value, Enum last) {
  if (value > last) refuse("{} is not a value of jitgemm::{}", static_cast<int>(value), name);
}

inline void check_max_sms(int max_sms) {
  if (max_sms < 0) refuse("max_sms is {}, but must be positive, or 0 for all", max_sms);
}

inline void check_clamp(const Clamp& clamp) {
  if (std::isnan(clamp.limit) || clamp.limit < 0)
    refuse("clamp.limit is {}, but must be 0 or more", clamp.limit);
  if (!std::isfinite(clamp.alpha) || !std::isfinite(clamp.beta)) {
    refuse("clamp.alpha is {} and clamp.beta is {}, but both must be finite", clamp.alpha, clamp.beta);
  }
}

}  // namespace jitgemm::ops
