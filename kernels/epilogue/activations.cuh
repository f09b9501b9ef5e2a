// The built-in activations, which custom epilogues may call too. Each passes NaN on, which the hardware's max
// and min would not.
#pragma once

#include "ptx/math.cuh"
#include "tile/numbers.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE float sigmoid(float x) { return ptx::fast_reciprocal(1.0F + ptx::fast_exp2(-kLog2OfE * x)); }

JITGEMM_DEVICE float relu(float x) { return x < 0.0F ? 0.0F : x; }

JITGEMM_DEVICE float relu6(float x) { return x > 6.0F ? 6.0F : relu(x); }

/// x times the normal distribution's mass below x. The tail's mass comes from Abramowitz and
/// Stegun's 26.2.17, which is within 7.5e-8, and takes half the instructions of erf().
JITGEMM_DEVICE float gelu(float x) {
  constexpr float kDensityAtZero = 0.3989422804014327F;
  constexpr float kCoefficients[] = {1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F};
  const float t = ptx::fast_reciprocal(ptx::multiply_add(0.2316419F, x < 0.0F ? -x : x, 1.0F));
  float polynomial = kDensityAtZero * kCoefficients[0];
  polynomial = ptx::multiply_add(polynomial, t, kDensityAtZero * kCoefficients[1]);
  polynomial = ptx::multiply_add(polynomial, t, kDensityAtZero * kCoefficients[2]);
  polynomial = ptx::multiply_add(polynomial, t, kDensityAtZero * kCoefficients[3]);
  polynomial = ptx::multiply_add(polynomial, t, kDensityAtZero * kCoefficients[4]);
  const float tail = ptx::multiply(polynomial * t, ptx::fast_exp2(-0.5F * kLog2OfE * x * x));
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which unlike the hardware's tanh is accurate enough for fp32 output.
JITGEMM_DEVICE float gelu_tanh(float x) {
  constexpr float kLinear = 2 * 0.7978845608028654F;  // 2 sqrt(2 / pi)
  constexpr float kCubic = kLinear * 0.044715F;
  return x * sigmoid(x * ptx::multiply_add(x * x, kCubic, kLinear));
}

JITGEMM_DEVICE float silu(float x) { return x * sigmoid(x); }

JITGEMM_DEVICE float clamped_swiglu(float gate, float up, float limit, float alpha, float beta) {
  gate = gate > limit ? limit : gate;
  up = up > limit ? limit : up < -limit ? -limit : up;
  return gate * sigmoid(alpha * gate) * (up + beta);
}

JITGEMM_DEVICE float step_swiglu(float gate, float up, float limit) {
  gate = silu(gate);
  return (gate > limit ? limit : gate) * (up > limit ? limit : up < -limit ? -limit : up);
}

}  // namespace jitgemm::kernels
