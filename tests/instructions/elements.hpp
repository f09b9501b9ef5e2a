// Small integers in each type that tensor cores multiply. Their products add up exactly.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

namespace jitgemm::testing {

struct Type {
  unsigned bytes;
  std::uint32_t (*encode)(int value);  ///< Of -4 to 4.
  int scale = 1;                       ///< What the value is multiplied by.
  bool has_integer_sums = false;
};

inline std::uint32_t float_bits(int value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

inline constexpr Type kBf16{2, [](int value) { return float_bits(value) >> 16U; }};
inline constexpr Type kF16{
    2, [](int value) {
      return std::array{0U, 0x3C00U, 0x4000U, 0x4200U, 0x4400U}[std::abs(value)] | (value < 0 ? 0x8000U : 0);
    }};
inline constexpr Type kTf32{
    4, [](int value) { return float_bits(value) | 0x1FFFU; }};  // The low 13 bits must be dropped.
inline constexpr Type kS8{1, [](int value) { return static_cast<std::uint32_t>(value * 31); }, 31, true};
inline constexpr Type kE4m3{
    1, [](int value) {
      return std::array{0U, 0x38U, 0x40U, 0x44U, 0x48U}[std::abs(value)] | (value < 0 ? 0x80U : 0);
    }};
inline constexpr Type kE5m2{1, [](int value) { return kF16.encode(value) >> 8U; }};

}  // namespace jitgemm::testing
