#pragma once

#include "params/types.cuh"
#include "ptx/thread.cuh"
#include "std/bit.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::emulator::model {

JITGEMM_MODEL float to_float(kernels::F16 value);
JITGEMM_MODEL kernels::F16 to_f16(float value);
JITGEMM_MODEL kernels::std::int8_t to_int8(float value);
JITGEMM_FROM_SM80 kernels::Packet<kernels::Bf16, 2> to_bf16_pair(float first, float second);
JITGEMM_FROM_SM80 kernels::Packet<kernels::F16, 2> to_f16_pair(float first, float second);
JITGEMM_FROM_SM89 kernels::Packet<kernels::E4m3, 2> to_e4m3_pair(float first, float second);
JITGEMM_FROM_SM89 kernels::Packet<kernels::E5m2, 2> to_e5m2_pair(float first, float second);

template <class T>
kernels::Packet<T, 2> to_pair(float first, float second) {
  if constexpr (kernels::std::is_same_v<T, kernels::Bf16>) {
    return to_bf16_pair(first, second);
  } else if constexpr (kernels::std::is_same_v<T, kernels::F16>) {
    return to_f16_pair(first, second);
  } else if constexpr (kernels::std::is_same_v<T, kernels::E4m3>) {
    return to_e4m3_pair(first, second);
  } else {
    return to_e5m2_pair(first, second);
  }
}

JITGEMM_FROM_SM80 kernels::Tf32 to_tf32(float value);
inline kernels::std::uint32_t bits_of(float value) {
  return kernels::std::bit_cast<kernels::std::uint32_t>(value);
}
JITGEMM_MODEL float multiply_add(float a, float b, float c);
inline float multiply(float a, float b) { return a * b; }
inline float divide(float a, float b) { return a / b; }
inline float reciprocal(float x) { return 1.0F / x; }
JITGEMM_FROM_SM80 float max_magnitude(float a, float b);
inline float larger(float a, float b) { return a < b || a != a ? b : a; }
JITGEMM_FROM_SM80 unsigned multiply_bf16_pairs(unsigned a, unsigned b);
JITGEMM_MODEL unsigned permute_bytes(unsigned low, unsigned high, unsigned selector);
JITGEMM_MODEL unsigned max_of_halves(unsigned a, unsigned b);
JITGEMM_MODEL float fast_exp2(float x);
JITGEMM_MODEL float fast_log2(float x);
JITGEMM_MODEL float fast_reciprocal(float x);

}  // namespace jitgemm::emulator::model
