// Reads 16 bytes' worth of a line with ordinary loads, however it is aligned or strided.
#pragma once

#include "params/types.cuh"
#include "params/view.cuh"
#include "ptx/global.cuh"
#include "std/algorithm.cuh"
#include "std/bit.cuh"

namespace jitgemm::kernels {

template <class Element>
constexpr int kChunkElements = kChunkBytes / sizeof(Element);

/// Element by element. Those from `live` on are zero and are not read.
template <class Whole = Words<4>, class Element>
JITGEMM_DEVICE Whole gather_chunk(const Element* first, std::int64_t stride, int live) {
  constexpr int kCount = sizeof(Whole) / sizeof(Element);
  Packet<Element, kCount> chunk;
#pragma unroll
  for (int i = 0; i < kCount; ++i) chunk.values[i] = ptx::load_global(first + i * stride, i < live);
  return std::bit_cast<Whole>(chunk);
}

/// The elements of a line from number `first` on that make up a `Whole`, or zeros if not `live`.
template <class Whole, bool kAligned, class Element>
JITGEMM_DEVICE Whole load_whole(const Element* line, std::int64_t stride, std::uint32_t first, bool live) {
  if constexpr (kAligned) {
    return ptx::load_global(reinterpret_cast<const Whole*>(line + first), live);
  } else {
    return gather_chunk<Whole>(line + first * stride, stride, live ? sizeof(Whole) : 0);
  }
}

/// A contiguous chunk at any address, loaded as the two aligned chunks that it straddles. Loading and
/// shifting are apart so that many loads can be in flight at once.
class StraddledChunk {
 public:
  /// Whether every such load within these addresses stays inside the operand. What it reads beside the chunk
  /// may be padding, but is dropped.
  JITGEMM_DEVICE static bool is_safe(const void* first, const Span& span) {
    const std::uintptr_t aligned = reinterpret_cast<std::uintptr_t>(first) / kChunkBytes * kChunkBytes;
    return aligned >= span.begin && aligned + 2 * kChunkBytes <= span.end;
  }

  /// Bytes from `live_bytes` on will be zero.
  JITGEMM_DEVICE void load(const void* first, int live_bytes) {
    const auto address = reinterpret_cast<std::uintptr_t>(first);
    offset_ = static_cast<int>(address % kChunkBytes);
    live_bytes_ = std::min(live_bytes, kChunkBytes);
    const auto* aligned = reinterpret_cast<const Words<4>*>(address - offset_);
    low_ = ptx::load_global(aligned, live_bytes_ > 0);
    high_ = ptx::load_global(aligned + 1, live_bytes_ > 0 && offset_ + live_bytes_ > kChunkBytes);
  }

  [[nodiscard]] JITGEMM_DEVICE Words<4> shifted() const {
    // Registers cannot be indexed at run time, so the shift goes in steps: two words, one word, then bytes.
    std::uint32_t words[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) words[i] = i < 4 ? low_.values[i % 4] : high_.values[i % 4];
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = (offset_ & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = (offset_ & 4) != 0 ? words[i + 1] : words[i];
    Words<4> chunk;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto word =
          static_cast<std::uint32_t>(((std::uint64_t{words[i + 1]} << 32) | words[i]) >> (offset_ % 4 * 8));
      const int live_bits = 8 * std::max(live_bytes_ - 4 * i, 0);
      chunk.values[i] = live_bits >= 32 ? word : word & ((1U << live_bits) - 1);
    }
    return chunk;
  }

 private:
  Words<4> low_, high_;
  int offset_, live_bytes_;
};

/// Loads `kCount` chunks of lines whose elements are `stride` apart, which if `kContiguous` is 1. `first(i)`
/// and `live(i)` give chunk i's first element and how many of its elements exist; `take(i, words)` receives
/// it.
template <int kCount, bool kContiguous, class First, class Live, class Take>
JITGEMM_DEVICE void load_chunks(std::int64_t stride, const Span& span, First first, Live live, Take take) {
  constexpr int kElementBytes = sizeof(*first(0));
  bool straddle = kContiguous;
#pragma unroll
  for (int i = 0; i < kCount; ++i) straddle &= live(i) <= 0 || StraddledChunk::is_safe(first(i), span);

  if (straddle) {
    StraddledChunk chunks[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) chunks[i].load(first(i), std::min(live(i), kChunkBytes) * kElementBytes);
#pragma unroll
    for (int i = 0; i < kCount; ++i) take(i, chunks[i].shifted());
  } else if constexpr (kContiguous) {
    // Only the two ends of an operand come here, so small code matters more than speed.
#pragma unroll 1
    for (int i = 0; i < kCount; ++i) take(i, gather_chunk(first(i), 1, live(i)));
  } else {
    Words<4> chunks[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) chunks[i] = gather_chunk(first(i), stride, live(i));
#pragma unroll
    for (int i = 0; i < kCount; ++i) take(i, chunks[i]);
  }
}

}  // namespace jitgemm::kernels
