#pragma once

#include "element_type.cuh"
#include "params/types.cuh"
#include "ptx/shared.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::emulator::model {

namespace untyped {
JITGEMM_FROM_SM75 kernels::Words<4> load_matrices(SharedAddress row_address, bool transpose, Place place);
JITGEMM_FROM_SM80 void mma_16x8(ElementTypes types, void* sums, const unsigned* left, const unsigned* right,
                                Place place);
JITGEMM_FROM_SM89 void mma_16x8_fp8(ElementTypes types, void* sums, const unsigned* left,
                                    const unsigned* right, Place place);
}  // namespace untyped

template <bool kTranspose>
kernels::Words<4> load_matrices(SharedAddress row_address, Place place = here()) {
  return untyped::load_matrices(row_address, kTranspose, place);
}

template <class Left, class Right = Left, class Sum>
kernels::Packet<Sum, 4> mma_16x8(kernels::Packet<Sum, 4> sums, kernels::Words<4> left,
                                 kernels::Words<2> right, Place place = here()) {
  constexpr ElementTypes kTypes = types_of<Left, Right>();
  if constexpr (is_fp8(kTypes.left)) {
    untyped::mma_16x8_fp8(kTypes, &sums, left.values, right.values, place);
  } else {
    untyped::mma_16x8(kTypes, &sums, left.values, right.values, place);
  }
  return sums;
}

JITGEMM_FROM_SM75 kernels::Packet<float, 4> mma_16x8x8_f16(kernels::Packet<float, 4> sums,
                                                           kernels::Words<2> left, unsigned right,
                                                           Place place = here());
JITGEMM_FROM_SM75 kernels::Packet<int, 2> mma_8x8x16_int8(kernels::Packet<int, 2> sums, unsigned left,
                                                          unsigned right, Place place = here());
JITGEMM_MODEL kernels::Packet<float, 8> mma_8x8x4_f16(kernels::Packet<float, 8> sums, kernels::Words<2> left,
                                                      kernels::Words<2> right, Place place = here());

}  // namespace jitgemm::emulator::model
