// Conversions between element types, and the arithmetic that C++ operators do not reach.
#pragma once

#include "params/types.cuh"
#include "ptx/thread.cuh"
#include "std/bit.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels::ptx {

JITGEMM_DEVICE float to_float(F16 value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

/// Rounds to the nearest, ties to even.
JITGEMM_DEVICE F16 to_f16(float value) {
  F16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

/// Rounds to the nearest, ties to even, and saturates. NaN becomes 0.
JITGEMM_DEVICE std::int8_t to_int8(float value) {
  std::int32_t result;
  asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(result) : "f"(value));
  return static_cast<std::int8_t>(result);
}

/// Rounds two values at once, to the nearest, ties to even. Bf16 and F16 need sm_80. E4m3 and E5m2 need
/// sm_89, and saturate at their largest finite value.
template <class T>
JITGEMM_DEVICE Packet<T, 2> to_pair(float first, float second) {
  std::conditional_t<sizeof(T) == 1, std::uint16_t, std::uint32_t> bits;
  // The instruction's first source goes to the high half.
  if constexpr (std::is_same_v<T, Bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));
  } else if constexpr (std::is_same_v<T, F16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));
  } else if constexpr (std::is_same_v<T, E4m3>) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(second), "f"(first));
  }
  return std::bit_cast<Packet<T, 2>>(bits);
}

/// Rounds to the nearest, ties away from zero. Needs sm_80.
JITGEMM_DEVICE Tf32 to_tf32(float value) {
  Tf32 result;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(result.bits) : "f"(value));
  return result;
}

/// A sum's bits, taken in a way that the optimiser cannot see through. After a plain bit_cast it may keep the
/// sum in an integer register all through the main loop, and the moves in and out make ptxas serialise the
/// wgmmas.
JITGEMM_DEVICE std::uint32_t bits_of(float value) {
  std::uint32_t bits;
  asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

/// a * b + c, rounded once.
JITGEMM_DEVICE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }

/// a * b, rounded by itself: the compiler never fuses it with an addition that follows.
JITGEMM_DEVICE float multiply(float a, float b) { return __fmul_rn(a, b); }

/// a / b, correctly rounded whatever the compiler's options.
JITGEMM_DEVICE float divide(float a, float b) { return __fdiv_rn(a, b); }

/// 1 / x, correctly rounded.
JITGEMM_DEVICE float reciprocal(float x) { return __frcp_rn(x); }

/// The larger of `a` and the magnitude of `b`, or NaN if either is. Needs sm_80.
JITGEMM_DEVICE float max_magnitude(float a, float b) {
  float result;
  asm("{ .reg .f32 m; abs.f32 m, %2; max.NaN.f32 %0, %1, m; }" : "=f"(result) : "f"(a), "f"(b));
  return result;
}

/// If one of them is NaN, the other.
JITGEMM_DEVICE float larger(float a, float b) { return fmaxf(a, b); }

/// Multiplies the low halves and the high halves as Bf16, rounding to the nearest. Needs sm_80.
JITGEMM_DEVICE std::uint32_t multiply_bf16_pairs(std::uint32_t a, std::uint32_t b) {
  constexpr std::uint32_t kMinusZeros = 0x80008000;
  std::uint32_t result;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(kMinusZeros));
  return result;
}

/// Nibble i of `selector` picks byte i of the result from the 8 bytes of `low` and `high`. With its top bit
/// set, it gives 8 copies of that byte's sign instead.
JITGEMM_DEVICE std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  std::uint32_t result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
  return result;
}

/// The larger of the low halves and the larger of the high halves, as unsigned numbers.
JITGEMM_DEVICE std::uint32_t max_of_halves(std::uint32_t a, std::uint32_t b) { return __vmaxu2(a, b); }

/// 2 to the power of x, within 2 units in the last place. Subnormal results become zero.
JITGEMM_DEVICE float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// The logarithm to base 2, within 2^-22 or 2 units in the last place. Subnormal arguments count as zero.
JITGEMM_DEVICE float fast_log2(float x) {
  float result;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// 1 / x, within 1 unit in the last place. Subnormal results become zero.
JITGEMM_DEVICE float fast_reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

}  // namespace jitgemm::kernels::ptx
