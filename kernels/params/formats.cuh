// What the 8-bit types can hold.
#pragma once

#include "params/types.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

/// T is E4m3, E5m2 or std::int8_t.
template <class T>
constexpr float kLargestFinite = std::is_same_v<T, E4m3>   ? 448.0F
                                 : std::is_same_v<T, E5m2> ? 57344.0F
                                                           : 127.0F;

/// T is E4m3 or E5m2.
template <class T>
struct Fp8Format {
  static constexpr int kMantissaBits = std::is_same_v<T, E4m3> ? 3 : 2;
  static constexpr int kBias = std::is_same_v<T, E4m3> ? 7 : 15;
  /// What conversions make of every NaN.
  static constexpr std::uint8_t kNan = 0x7F;
};

}  // namespace jitgemm::kernels
