#include "bench/elements.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jitgemm::bench {
namespace {

struct Format {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;

  [[nodiscard]] int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] std::uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  /// The least magnitude that is not finite. Without an infinity, that is the one NaN.
  [[nodiscard]] std::uint32_t limit() const { return sign() - (has_infinity ? 1U << mantissa_bits : 1U); }
  [[nodiscard]] int exponent_of(double value) const { return std::max(std::ilogb(value), least_exponent()); }
};

Format format_of(DType dtype) {
  if (dtype == DType::bf16) return {8, 7};
  if (dtype == DType::f16) return {5, 10};
  if (dtype == DType::e4m3) return {4, 3, false};
  if (dtype == DType::e5m2) return {5, 2};
  return {8, 23};
}

/// An e8m0 is the exponent's field of an f32.
constexpr unsigned kE8m0Shift = 23;
constexpr int kE8m0Bias = 127;
constexpr std::uint32_t kE8m0Nan = 255;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

}  // namespace

std::uint32_t encode(DType dtype, double value) {
  if (is_integer(dtype)) return static_cast<std::uint32_t>(std::lrint(value));
  if (dtype == DType::e8m0) return encode(DType::f32, value * 4 / 3) >> kE8m0Shift;
  const Format format = format_of(dtype);
  const int exponent = format.exponent_of(value);
  const auto significand =
      static_cast<std::uint32_t>(std::lrint(std::ldexp(std::abs(value), format.mantissa_bits - exponent)));
  // The significand's leading one, which a subnormal lacks, carries into the exponent's field.
  const auto field = static_cast<std::uint32_t>(exponent - format.least_exponent());
  return (value < 0 ? format.sign() : 0) + (field << format.mantissa_bits) + significand;
}

double decode(DType dtype, std::uint32_t bits) {
  if (dtype == DType::i8) return static_cast<std::int8_t>(bits);
  if (dtype == DType::i32) return static_cast<std::int32_t>(bits);
  if (dtype == DType::e8m0)
    return bits == kE8m0Nan ? kNan : std::ldexp(1, static_cast<int>(bits) - kE8m0Bias);
  const Format format = format_of(dtype);
  const std::uint32_t magnitude = bits & (format.sign() - 1);
  if (magnitude >= format.limit() + (format.has_infinity ? 1 : 0)) return kNan;
  const std::uint32_t field = std::max(magnitude >> format.mantissa_bits, 1U) - 1;
  const double value =
      magnitude == format.limit()
          ? std::numeric_limits<double>::infinity()
          : std::ldexp(magnitude - (field << format.mantissa_bits),
                       static_cast<int>(field) + format.least_exponent() - format.mantissa_bits);
  return (bits & format.sign()) != 0 ? -value : value;
}

double power_of_two_above(double value) {
  const double below = std::ldexp(1, std::ilogb(value));
  return below == value ? below : 2 * below;
}

double rounding_error(DType dtype, double magnitude) {
  if (is_integer(dtype)) return 0;
  const Format format = format_of(dtype);
  return std::ldexp(0.5, format.exponent_of(magnitude) - format.mantissa_bits);
}

double largest_finite(DType dtype) {
  if (dtype == DType::i8) return std::numeric_limits<std::int8_t>::max();
  if (dtype == DType::i32) return std::numeric_limits<std::int32_t>::max();
  return decode(dtype, format_of(dtype).limit() - 1);
}

}  // namespace jitgemm::bench
