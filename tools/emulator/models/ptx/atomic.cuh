#pragma once

#include "model.cuh"
#include "ptx/global.cuh"
#include "ptx/math.cuh"

namespace jitgemm::emulator::model {

namespace untyped {
/// Leaves what it found in `expected`.
JITGEMM_MODEL void compare_and_swap(void* address, void* expected, const void* desired, unsigned bytes,
                                    Place place);
}  // namespace untyped

template <class Bits>
Bits compare_and_swap(Bits* address, Bits expected, Bits desired, Place place = here()) {
  untyped::compare_and_swap(address, &expected, &desired, sizeof(Bits), place);
  return expected;
}

inline unsigned take_ticket(unsigned* counter, unsigned last, Place place = here()) {
  return increment_counter(counter, last, place);
}

template <class Whole>
constexpr bool kCanAddGlobal = kernels::std::is_same_v<Whole, kernels::Packet<float, 1>> ||
                               kernels::std::is_same_v<Whole, kernels::Packet<kernels::F16, 2>> ||
                               (kCapability >= 90 && (sizeof(Whole) == 4 || sizeof(Whole) == 16));

template <class T>
T atomic_sum(T a, T b) {
  using kernels::std::bit_cast, kernels::std::is_same_v;
  if constexpr (is_same_v<T, float>) {
    const auto flush = [](float x) { return (bit_cast<unsigned>(x) & 0x7F800000) == 0 ? x * 0.0F : x; };
    return flush(flush(a) + flush(b));
  } else if constexpr (is_same_v<T, kernels::F16>) {
    return to_f16(to_float(a) + to_float(b));
  } else {
    return to_pair<T>(bit_cast<float>(unsigned{a.bits} << 16) + bit_cast<float>(unsigned{b.bits} << 16), 0)
        .values[0];
  }
}

template <class T, int kCount>
void add_global(kernels::Packet<T, kCount>* address, kernels::Packet<T, kCount> addend,
                Place place = here()) {
  using Whole = kernels::Packet<T, kCount>;
  static_assert(kCanAddGlobal<Whole>);
  Whole expected, found{};
  do {
    Whole sum = expected = found;
    for (int i = 0; i < kCount; ++i) sum.values[i] = atomic_sum(sum.values[i], addend.values[i]);
    found = compare_and_swap(address, expected, sum, place);
  } while (__builtin_memcmp(&found, &expected, sizeof(Whole)) != 0);
}

}  // namespace jitgemm::emulator::model
