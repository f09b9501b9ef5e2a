// The one rule for choosing a scale. A value x is then stored as narrow(x * inverse_of(scale)).
#pragma once

#include "params/formats.cuh"
#include "ptx/math.cuh"
#include "std/algorithm.cuh"
#include "tile/convert.cuh"

namespace jitgemm::kernels {

/// max(largest, |value|), where NaN wins. `largest` is 0 or an earlier result.
JITGEMM_DEVICE float larger_magnitude(float largest, float value) {
  if constexpr (ptx::kCapability >= 80) {
    return ptx::max_magnitude(largest, value);
  } else {
    // Magnitudes are ordered like their bits, with NaN above infinity.
    return std::bit_cast<float>(std::max(std::bit_cast<std::uint32_t>(largest),
                                         std::bit_cast<std::uint32_t>(value) & f32::kMagnitudeMask));
  }
}

/// The result stays among the normal floats, and NaN stays NaN.
JITGEMM_DEVICE float round_up_to_power_of_two(float scale) {
  constexpr std::uint32_t kMantissaMask = (1U << f32::kMantissaBits) - 1;
  constexpr std::uint32_t kLowest = 1U << f32::kMantissaBits, kHighest = 254U << f32::kMantissaBits;
  const std::uint32_t rounded = (std::bit_cast<std::uint32_t>(scale) + kMantissaMask) & ~kMantissaMask;
  return scale != scale ? scale : std::bit_cast<float>(std::min(std::max(rounded, kLowest), kHighest));
}

/// The scale that takes the `largest` magnitude of a block, or `floor` if that is more, to the end of the
/// quantised type's range.
template <class Quantized, bool kPowerOfTwo>
JITGEMM_DEVICE float scale_for(float largest, float floor) {
  const float scale = ptx::divide(larger_magnitude(largest, floor), kLargestFinite<Quantized>);
  return kPowerOfTwo ? round_up_to_power_of_two(scale) : scale;
}

JITGEMM_DEVICE float inverse_of(float scale) { return ptx::reciprocal(scale); }

/// `Stored` is float, or E8m0 for a power of two.
template <class Stored>
JITGEMM_DEVICE Stored stored_scale(float scale) {
  if constexpr (std::is_same_v<Stored, E8m0>) {
    return {static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(scale) >> f32::kMantissaBits)};
  } else {
    return scale;
  }
}

}  // namespace jitgemm::kernels
