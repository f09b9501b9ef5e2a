#include "support/number_formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace jitgemm::testing {
namespace {

constexpr int kE8m0Bias = 127;
constexpr std::uint32_t kE8m0Nan = 0xFF;

struct FloatFormat {
  int exponent_bits, mantissa_bits;
  bool has_infinity = true;

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] std::uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  /// The bits of the largest finite value. Infinity follows, if there is one, and the rest are NaN.
  [[nodiscard]] std::uint32_t largest() const {
    return sign() - 1 - (has_infinity ? 1U << mantissa_bits : 1);
  }
};

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return {8, 7};
    case DType::f16: return {5, 10};
    case DType::e4m3: return {4, 3, false};
    case DType::e5m2: return {5, 2};
    case DType::e8m0: return {8, 0};
    default: return {8, 23};
  }
}

bool is_integer(DType dtype) { return dtype == DType::i8 || dtype == DType::i32; }

}  // namespace

bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }

double decode(DType dtype, std::uint32_t bits) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (dtype == DType::i8) return static_cast<std::int8_t>(bits);
  if (dtype == DType::i32) return static_cast<std::int32_t>(bits);
  if (dtype == DType::f32) return std::bit_cast<float>(bits);
  if (dtype == DType::bf16) return std::bit_cast<float>(bits << 16);
  if (dtype == DType::e8m0)
    return bits == kE8m0Nan ? kNan : std::ldexp(1.0, static_cast<int>(bits) - kE8m0Bias);
  const FloatFormat format = format_of(dtype);
  const std::uint32_t magnitude = bits & (format.sign() - 1);
  if (magnitude > format.largest() + (format.has_infinity ? 1 : 0)) return kNan;
  const int field = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const double value = magnitude > format.largest()
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(magnitude - ((field - 1) << format.mantissa_bits),
                                        field - format.bias() - format.mantissa_bits);
  return (bits & format.sign()) != 0 ? -value : value;
}

std::uint32_t encode(DType dtype, double value) {
  if (is_integer(dtype)) return static_cast<std::uint32_t>(std::lrint(value));
  if (dtype == DType::e8m0) {
    if (std::isnan(value)) return kE8m0Nan;
    // Half way between two powers of two lies 3/4 of the larger.
    return std::clamp(std::ilogb(value / 0.75), -kE8m0Bias, kE8m0Bias) + kE8m0Bias;
  }
  const FloatFormat format = format_of(dtype);
  if (std::isnan(value)) return format.sign() - 1;
  const std::uint32_t sign = std::signbit(value) ? format.sign() : 0;
  if (value == 0) return sign;
  const std::uint32_t overflow = format.largest() + (is_fp8(dtype) ? 0 : 1);
  if (std::abs(value) >= std::ldexp(4.0, format.bias())) return sign | overflow;
  // The significand's leading bit adds to the exponent field, as does a carry out of the rounding.
  const int exponent = std::max(std::ilogb(value), 1 - format.bias());
  const auto significand = static_cast<std::uint32_t>(
      std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent)));
  const auto field = static_cast<std::uint32_t>(exponent + format.bias() - 1);
  return sign | std::min((field << format.mantissa_bits) + significand, overflow);
}

double round_to(DType dtype, double value) { return decode(dtype, encode(dtype, value)); }

double unit_roundoff(DType dtype) {
  return is_integer(dtype) ? 0 : std::ldexp(0.5, -format_of(dtype).mantissa_bits);
}

}  // namespace jitgemm::testing
