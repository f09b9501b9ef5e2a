#include "support/tensor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/math.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::size_t kGuardBytes = 1024;
constexpr std::byte kPoison{0xFF};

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

/// Strides, and the elements that lie below and from the first on.
struct Tensor::Placement {
  Placement(DType dtype, const Dims& shape, const Storage& storage) : strides(shape), below(storage.offset) {
    using Order = Storage::Order;
    const auto chunk = static_cast<std::int64_t>(16 / size_of(dtype));
    std::int64_t step = storage.order == Order::strided ? 2 : 1;
    std::vector<std::size_t> axes(shape.size());  // Innermost first.
    std::iota(axes.rbegin(), axes.rend(), 0);
    if (storage.order == Order::columns && axes.size() > 1) std::swap(axes[0], axes[1]);
    if (storage.order == Order::interleaved) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    for (const std::size_t axis : axes) {
      strides[axis] = storage.order == Order::reversed ? -step : step;
      if (storage.order == Order::reversed) below += step * std::max<std::int64_t>(shape[axis] - 1, 0);
      step *= std::max<std::int64_t>(shape[axis], 1);
      if (axis == axes.front())
        step = storage.padding == Storage::kToAlign ? round_up(step, chunk) + chunk : step + storage.padding;
    }
    total = storage.offset + step;
  }

  Dims strides;
  std::int64_t below, total = 0;
};

Tensor::Tensor(DType dtype, const Dims& shape, const Storage& storage)
    : Tensor(dtype, shape, Placement(dtype, shape, storage)) {}

Tensor::Tensor(DType dtype, const Dims& shape, const Placement& placement)
    : dtype_(dtype),
      shape_(shape),
      strides_(placement.strides),
      first_(kGuardBytes + placement.below * size_of(dtype)),
      offsets_{first_},
      buffer_(2 * kGuardBytes + placement.total * size_of(dtype)) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::size_t> longer;
    longer.reserve(offsets_.size() * shape[axis]);
    for (const std::size_t offset : offsets_) {
      for (std::int64_t i = 0; i < shape[axis]; ++i)
        longer.push_back(offset + i * strides_[axis] * size_of(dtype));
    }
    offsets_ = std::move(longer);
  }
  poison();
}

Output Tensor::view() const { return {buffer_.data() + first_, dtype_, shape_, strides_}; }

void Tensor::poison() const { buffer_.fill(std::to_integer<unsigned char>(kPoison)); }

std::vector<double> Tensor::fill(const std::function<double()>& next) {
  std::vector<std::byte> image(buffer_.size(), kPoison);
  std::vector<double> values;
  values.reserve(offsets_.size());
  for (const std::size_t offset : offsets_) {
    const std::uint32_t bits = encode(dtype_, next());
    std::memcpy(&image[offset], &bits, size_of(dtype_));
    values.push_back(decode(dtype_, bits));
  }
  buffer_.upload(image.data(), image.size());
  return values;
}

std::vector<double> Tensor::read() const {
  const std::vector<std::byte> image = buffer_.download(buffer_.size());
  std::vector<double> values;
  values.reserve(offsets_.size());
  for (const std::size_t offset : offsets_) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &image[offset], size_of(dtype_));
    values.push_back(decode(dtype_, bits));
  }
  return values;
}

bool Tensor::guards_are_intact() const {
  std::vector<std::byte> image = buffer_.download(buffer_.size());
  for (const std::size_t offset : offsets_) std::fill_n(&image[offset], size_of(dtype_), kPoison);
  return std::ranges::all_of(image, [](std::byte byte) { return byte == kPoison; });
}

}  // namespace jitgemm::testing
