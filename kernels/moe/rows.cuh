// Finding a slot's row, and reading a run of it.
#pragma once

#include "params/moe.cuh"
#include "quant/chunk.cuh"
#include "scheduler/expert_choice.cuh"

namespace jitgemm::kernels {

/// The row of one of a token's slots, or kNoRow if it is dead or does not exist.
template <class Config>
JITGEMM_DEVICE std::int32_t row_of_slot(const Slots& slots, std::uint32_t token, std::uint32_t choice,
                                        bool exists = true) {
  const auto number = static_cast<std::int32_t>(token * slots.top_k.value + choice);
  if constexpr (Config::kSorted) {
    const std::int32_t row = ptx::load_global(slots.rows + number, exists);
    return exists ? row : kNoRow;
  } else {
    return expert_of<Config::kHasMap>(slots.choice, token, choice, exists) < slots.choice.experts ? number
                                                                                                  : kNoRow;
  }
}

template <class Element>
JITGEMM_DEVICE Element* element_at(const Rows& rows, std::uint32_t row, std::uint32_t column) {
  return static_cast<Element*>(rows.data) + row * rows.pitch + column;
}

/// kRunSize values of any real type.
template <class Element>
class Run {
 public:
  /// Chunk::load() explains the arguments.
  template <bool kAligned, bool kLastUse = false>
  JITGEMM_DEVICE void load(const Element* first, std::int64_t stride, int live) {
#pragma unroll
    for (int i = 0; i < kRunSize; i += kChunkSize)
      chunks_[i / kChunkSize].template load<kAligned, kLastUse>(first + i * stride, stride, live - i);
  }

  JITGEMM_DEVICE float operator[](int i) const { return chunks_[i / kChunkSize][i % kChunkSize]; }

 private:
  static constexpr int kChunkSize = Chunk<Element>::kSize;

  Chunk<Element> chunks_[kRunSize / kChunkSize];
};

}  // namespace jitgemm::kernels
