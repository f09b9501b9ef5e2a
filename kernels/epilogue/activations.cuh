// The built-in activations. Each passes NaN on, which the hardware's max and min would not.
#pragma once

#include "ptx/math.cuh"

namespace jitgemm::kernels {

JITGEMM_DEVICE float sigmoid(float x) {
  constexpr float kLog2E = 1.4426950408889634F;
  return ptx::fast_reciprocal(1.0F + ptx::fast_exp2(-kLog2E * x));
}

struct Identity {};

struct Relu {
  JITGEMM_DEVICE static float apply(float x) { return x < 0.0F ? 0.0F : x; }
};

struct Relu6 {
  JITGEMM_DEVICE static float apply(float x) { return x > 6.0F ? 6.0F : Relu::apply(x); }
};

struct Gelu {
  JITGEMM_DEVICE static float apply(float x) {
    constexpr float kRootOfHalf = 0.7071067811865476F;
    const float half = 0.5F * x;
    return ptx::multiply_add(half, ptx::error_function(kRootOfHalf * x), half);
  }
};

struct GeluTanh {
  /// (1 + tanh(u)) / 2 is sigmoid(2u), which unlike the hardware's tanh is accurate enough for fp32 output.
  JITGEMM_DEVICE static float apply(float x) {
    constexpr float kLinear = 2 * 0.7978845608028654F;  // 2 sqrt(2 / pi)
    constexpr float kCubic = kLinear * 0.044715F;
    return x * sigmoid(x * ptx::multiply_add(x * x, kCubic, kLinear));
  }
};

struct Silu {
  JITGEMM_DEVICE static float apply(float x) { return x * sigmoid(x); }
};

}  // namespace jitgemm::kernels
