// A block's shared memory, and what the asynchronous units are doing with each part of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model.cuh"

namespace jitgemm::emulator {

/// Copies, wgmma operands and swizzles all work in units of this many bytes.
inline constexpr unsigned kChunkBytes = 16;

/// As on the hardware, an address holds the block's rank in its top byte, and the first KiB is reserved.
inline constexpr unsigned kRankShift = 24;
inline constexpr unsigned kSharedStart = 1024;

constexpr unsigned offset_of(unsigned address) { return address & ((1U << kRankShift) - 1); }

/// Where a swizzle of `width` bytes puts `offset`. A width of 16 is no swizzle.
constexpr unsigned swizzled(unsigned offset, unsigned width) {
  return offset ^ (((offset >> 7U) & (width / kChunkBytes - 1)) << 4U);
}

/// A call of a model, as reports name it.
struct Call {
  const char* function;
  model::Place place;
};

/// Offsets are addresses less their rank. Every method faults if it reaches outside the memory, or races with
/// work in flight.
class SharedMemory {
 public:
  /// Identifies the call that started some asynchronous work.
  using Claimant = std::uint16_t;

  explicit SharedMemory(unsigned bytes);

  /// Ordinary accesses, of at most a chunk.
  const std::byte* read(unsigned offset, unsigned bytes);
  std::byte* write(unsigned offset, unsigned bytes);

  Claimant claimant(const Call& call);

  /// Poisons the destination of a load, and keeps everyone out of it until it lands. `swizzle` is 0 but for
  /// TMA.
  void start_load(unsigned offset, unsigned bytes, unsigned swizzle, Claimant by);
  void finish_load(unsigned offset, unsigned bytes);

  /// Keeps writers out of a chunk that wgmma or a TMA store may read at any time. Faults if a load laid the
  /// chunk out with another swizzle.
  void start_read(unsigned offset, unsigned swizzle, Claimant by);
  void finish_read(unsigned offset) { --chunk(offset).readers; }

  /// Checks bounds only.
  std::byte* at(unsigned offset, unsigned bytes) {
    if (offset < kSharedStart || offset - kSharedStart + bytes > size_) out_of_bounds(offset, bytes);
    return &bytes_[offset - kSharedStart];
  }

 private:
  struct Chunk {
    std::uint8_t loading;  ///< A bit for each word that a load has yet to fill.
    std::uint8_t swizzle;  ///< The width that a TMA load wrote it with, or 0.
    std::uint16_t readers;
    Claimant claimant;  ///< The latest.
  };

  Chunk& chunk(unsigned offset) { return chunks_[(offset - kSharedStart) / kChunkBytes]; }
  std::byte* aligned(unsigned offset, unsigned bytes);
  [[noreturn]] void out_of_bounds(unsigned offset, unsigned bytes) const;
  [[noreturn]] void race(const char* verb, unsigned offset);

  unsigned size_;
  std::vector<std::byte> bytes_;
  std::vector<Chunk> chunks_;
  std::vector<Call> claimants_;
};

}  // namespace jitgemm::emulator
