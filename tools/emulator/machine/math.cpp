// Models of ptx/math.cuh.
#include "ptx/math.cuh"

#include <algorithm>
#include <array>
#include <cmath>

#include "machine/formats.hpp"
#include "params/formats.cuh"

namespace jitgemm::emulator {
namespace {

/// What conversions to 16 bits make of every NaN.
constexpr std::uint16_t kCanonicalNan = 0x7FFF;

kernels::Bf16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {is_nan(bits) ? kCanonicalNan : static_cast<std::uint16_t>(shift_to_nearest(bits, 16))};
}

template <class Fp8>
Fp8 to_fp8(float value) {
  using Format = kernels::Fp8Format<Fp8>;
  if (std::isnan(value)) return {Format::kNan};
  const float magnitude = std::min(std::abs(value), kernels::kLargestFinite<Fp8>);
  // Subnormals are spaced like the lowest binade. A count of steps that rounds up carries into the next one.
  const int binade = std::max(std::ilogb(magnitude), 1 - Format::kBias);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, Format::kMantissaBits - binade)));
  const int code = (binade + Format::kBias - 1) * (1 << Format::kMantissaBits) + steps;
  return {static_cast<std::uint8_t>(std::signbit(value) ? code + 0x80 : code)};
}

float flush_subnormal(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

}  // namespace

float model::to_float(kernels::F16 value) { return value_of(value); }

kernels::F16 model::to_f16(float value) {
  if (std::isnan(value)) return {kCanonicalNan};
  const float magnitude = std::abs(value);
  std::uint32_t bits = 0x7C00;
  if (magnitude < 0x1p-14F) {
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < 0x1p16F) {
    bits = shift_to_nearest(std::bit_cast<std::uint32_t>(magnitude * 0x1p-112F), 13);
  }
  return {static_cast<std::uint16_t>(std::signbit(value) ? bits | 0x8000U : bits)};
}

kernels::Packet<kernels::Bf16, 2> model::to_bf16_pair(float first, float second) {
  return {{to_bf16(first), to_bf16(second)}};
}

kernels::Packet<kernels::F16, 2> model::to_f16_pair(float first, float second) {
  return {{to_f16(first), to_f16(second)}};
}

kernels::Packet<kernels::E4m3, 2> model::to_e4m3_pair(float first, float second) {
  return {{to_fp8<kernels::E4m3>(first), to_fp8<kernels::E4m3>(second)}};
}

kernels::Packet<kernels::E5m2, 2> model::to_e5m2_pair(float first, float second) {
  return {{to_fp8<kernels::E5m2>(first), to_fp8<kernels::E5m2>(second)}};
}

std::int8_t model::to_int8(float value) {
  if (std::isnan(value)) return 0;
  return static_cast<std::int8_t>(std::nearbyint(std::clamp(value, float{INT8_MIN}, float{INT8_MAX})));
}

kernels::Tf32 model::to_tf32(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {(is_nan(bits) ? ~kSignBit : bits + 0x1000U) & kTf32Mask};
}

float model::max_magnitude(float a, float b) {
  return std::isnan(a) || std::isnan(b) ? std::bit_cast<float>(~kSignBit) : std::max(std::abs(b), a);
}

unsigned model::max_of_halves(unsigned a, unsigned b) {
  constexpr unsigned kLow = 0xFFFF;
  return std::max(a & kLow, b & kLow) | std::max(a & ~kLow, b & ~kLow);
}

unsigned model::multiply_bf16_pairs(unsigned a, unsigned b) {
  constexpr unsigned kHigh = 0xFFFF0000;
  const auto product = [](unsigned x, unsigned y) {
    return std::bit_cast<float>(x) * std::bit_cast<float>(y);
  };
  return std::bit_cast<unsigned>(to_bf16_pair(product(a << 16U, b << 16U), product(a & kHigh, b & kHigh)));
}

unsigned model::permute_bytes(unsigned low, unsigned high, unsigned selector) {
  const auto bytes = std::bit_cast<std::array<std::int8_t, 8>>(std::array{low, high});
  std::array<std::int8_t, 4> picked{};
  for (std::int8_t& byte : picked) {
    byte = bytes[selector % 8];
    if ((selector & 8U) != 0) byte = byte < 0 ? -1 : 0;
    selector >>= 4U;
  }
  return std::bit_cast<unsigned>(picked);
}

float model::fast_log2(float x) { return std::log2(flush_subnormal(x)); }
float model::multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
float model::fast_exp2(float x) { return flush_subnormal(std::exp2(x)); }
float model::fast_reciprocal(float x) { return flush_subnormal(1.0F / flush_subnormal(x)); }

}  // namespace jitgemm::emulator
