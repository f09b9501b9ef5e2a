// Models of ptx/math.cuh.
#include "ptx/math.cuh"

#include <cmath>

#include "machine/formats.hpp"

namespace jitgemm::emulator {
namespace {

/// What conversions to 16 bits make of every NaN.
constexpr std::uint16_t kCanonicalNan = 0x7FFF;

kernels::Bf16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {is_nan(bits) ? kCanonicalNan : static_cast<std::uint16_t>(shift_to_nearest(bits, 16))};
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

kernels::Tf32 model::to_tf32(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return {(is_nan(bits) ? ~kSignBit : bits + 0x1000U) & kTf32Mask};
}

float model::multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
float model::fast_exp2(float x) { return flush_subnormal(std::exp2(x)); }
float model::fast_reciprocal(float x) { return flush_subnormal(1.0F / flush_subnormal(x)); }

}  // namespace jitgemm::emulator
