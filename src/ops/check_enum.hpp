#pragma once

#include "base/error.hpp"

namespace jitgemm::ops {

/// Refuses a number that was cast to a public enum, but lies past its last enumerator.
template <class Enum>
void check_enum(const char* name, Enum value, Enum last) {
  if (value > last) refuse("{} is not a value of jitgemm::{}", static_cast<int>(value), name);
}

}  // namespace jitgemm::ops
