// The input, 16 bytes at a time. It stays in its own type until it is scaled, so that twice as many 16-bit
// values fit in a thread's registers.
#pragma once

#include "ptx/global.cuh"
#include "ptx/math.cuh"
#include "tile/chunk_loader.cuh"
#include "tile/quantize.cuh"

namespace jitgemm::kernels {

template <class Element>
class Chunk {
 public:
  static constexpr int kSize = kChunkElements<Element>;

  /// Elements from `live` on are zero. If `kAligned`, all of them are live or none. `kLastUse` lets L2 drop
  /// them first.
  template <bool kAligned, bool kLastUse>
  JITGEMM_DEVICE void load(const Element* first, std::int64_t stride, int live) {
    if constexpr (!kAligned) {
      words_ = gather_chunk(first, stride, live);
    } else if constexpr (kLastUse) {
      words_ = ptx::load_global_last_use(reinterpret_cast<const Words<4>*>(first), live > 0);
    } else {
      words_ = ptx::load_global(reinterpret_cast<const Words<4>*>(first), live > 0);
    }
  }

  JITGEMM_DEVICE float operator[](int i) const {
    return widen(
        std::bit_cast<Packet<Element, kWordSize>>(words_.values[i / kWordSize]).values[i % kWordSize]);
  }

  /// Makes each element the larger of itself and the magnitude of the other chunk's.
  JITGEMM_DEVICE void take_larger(const Chunk& other) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      words_.values[i] = larger_magnitudes(words_.values[i], other.words_.values[i]);
  }

  [[nodiscard]] JITGEMM_DEVICE float largest() const {
    std::uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) word = larger_magnitudes(word, words_.values[i]);
    const auto elements = std::bit_cast<Packet<Element, kWordSize>>(word);
    return larger_magnitude(widen(elements.values[0]), widen(elements.values[kWordSize - 1]));
  }

  [[nodiscard]] JITGEMM_DEVICE Words<4> words() const { return words_; }

 private:
  static constexpr int kWordSize = kSize / 4;

  /// Compares bits: in every floating type, magnitudes are ordered like theirs, with NaN above infinity.
  JITGEMM_DEVICE static std::uint32_t larger_magnitudes(std::uint32_t largest, std::uint32_t word) {
    if constexpr (kWordSize == 2) {
      return ptx::max_of_halves(largest, word & 0x7FFF7FFF);
    } else {
      return std::max(largest, word & f32::kMagnitudeMask);
    }
  }

  Words<4> words_ = {};
};

}  // namespace jitgemm::kernels
