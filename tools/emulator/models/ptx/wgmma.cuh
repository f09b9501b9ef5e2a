#pragma once

#include "element_type.cuh"
#include "model.cuh"
#include "params/types.cuh"
#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::emulator::model {

/// What all the threads of a warpgroup must agree on.
struct WgmmaOperands {
  kernels::std::uint64_t left, right;
  unsigned columns;
  ElementTypes types;
  bool transpose_left, transpose_right, accumulate;
  bool left_in_registers = false;

  bool operator==(const WgmmaOperands&) const = default;
};

namespace untyped {
JITGEMM_ONLY_SM90A void wgmma(void* sums, const WgmmaOperands& operands, kernels::Words<4> left, Place place);
JITGEMM_ONLY_SM90A void wgmma_wait(unsigned pending, Place place);
}  // namespace untyped

template <class Left, class Right, int kColumns>
struct Wgmma {
  static constexpr ElementTypes kTypes = types_of<Left, Right>();
  static_assert(kColumns >= 8 && kColumns <= 256 && kColumns % 8 == 0, "wgmma has no such width");
  static_assert(kTypes.left != ElementType::s8 || kColumns <= 24 || kColumns % 16 == 0,
                "s8 wgmma has no such width");

  template <bool kTransposeLeft, bool kTransposeRight, class Sum>
  static void start(Sum (&sums)[kColumns / 2], kernels::std::uint64_t left, kernels::std::uint64_t right,
                    bool accumulate, Place place = here()) {
    static_assert(sizeof(Left) == 2 || !(kTransposeLeft || kTransposeRight),
                  "wgmma transposes only 16-bit operands");
    untyped::wgmma(sums, {left, right, kColumns, kTypes, kTransposeLeft, kTransposeRight, accumulate}, {},
                   place);
  }

  template <bool kTransposeRight, class Sum>
  static void start(Sum (&sums)[kColumns / 2], kernels::Words<4> left, kernels::std::uint64_t right,
                    bool accumulate, Place place = here()) {
    static_assert(sizeof(Left) == 2 || !kTransposeRight, "wgmma transposes only 16-bit operands");
    untyped::wgmma(sums, {0, right, kColumns, kTypes, false, kTransposeRight, accumulate, true}, left, place);
  }
};

JITGEMM_ONLY_SM90A void wgmma_fence();
JITGEMM_ONLY_SM90A void wgmma_commit();

template <int kPending>
void wgmma_wait(Place place = here()) {
  untyped::wgmma_wait(kPending, place);
}

inline void pin_register(float& /*sum*/) {}
inline void pin_register(int& /*sum*/) {}

}  // namespace jitgemm::emulator::model
