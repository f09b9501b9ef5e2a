#include "bench/elements.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jitgemm::bench {
namespace {

struct Format {
  int exponent_bits;
  int mantissa_bits;

  [[nodiscard]] int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] std::uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  [[nodiscard]] std::uint32_t infinity() const { return sign() - (1U << mantissa_bits); }
  [[nodiscard]] int exponent_of(double value) const { return std::max(std::ilogb(value), least_exponent()); }
};

Format format_of(DType dtype) {
  if (dtype == DType::bf16) return {8, 7};
  if (dtype == DType::f16) return {5, 10};
  return {8, 23};
}

}  // namespace

std::uint32_t encode(DType dtype, double value) {
  if (is_integer(dtype)) return static_cast<std::uint32_t>(std::lrint(value));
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
  const Format format = format_of(dtype);
  const std::uint32_t magnitude = bits & (format.sign() - 1);
  if (magnitude > format.infinity()) return std::numeric_limits<double>::quiet_NaN();
  const std::uint32_t field = std::max(magnitude >> format.mantissa_bits, 1U) - 1;
  const double value =
      magnitude == format.infinity()
          ? std::numeric_limits<double>::infinity()
          : std::ldexp(magnitude - (field << format.mantissa_bits),
                       static_cast<int>(field) + format.least_exponent() - format.mantissa_bits);
  return (bits & format.sign()) != 0 ? -value : value;
}

double rounding_error(DType dtype, double magnitude) {
  if (is_integer(dtype)) return 0;
  const Format format = format_of(dtype);
  return std::ldexp(0.5, format.exponent_of(magnitude) - format.mantissa_bits);
}

double largest_finite(DType dtype) {
  if (dtype == DType::i8) return std::numeric_limits<std::int8_t>::max();
  if (dtype == DType::i32) return std::numeric_limits<std::int32_t>::max();
  return decode(dtype, format_of(dtype).infinity() - 1);
}

}  // namespace jitgemm::bench
