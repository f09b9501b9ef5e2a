#include "machine/shared_memory.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "machine/device_memory.hpp"
#include "machine/fault.hpp"

namespace jitgemm::emulator {
namespace {

std::string swizzle_name(unsigned width) {
  return width == kChunkBytes ? "no swizzle" : fmt::format("a {}-byte swizzle", width);
}

/// Which words of its chunk an aligned access covers.
unsigned words_of(unsigned offset, unsigned bytes) {
  return ((1U << (bytes + 3) / 4) - 1) << (offset % kChunkBytes / 4);
}

}  // namespace

SharedMemory::SharedMemory(unsigned bytes)
    : size_(bytes), bytes_(bytes, std::byte{kPoison}), chunks_((bytes + kChunkBytes - 1) / kChunkBytes) {}

std::byte* SharedMemory::aligned(unsigned offset, unsigned bytes) {
  std::byte* data = at(offset, bytes);
  if ((offset & (bytes - 1)) != 0) {
    fault("makes a misaligned access of {} bytes at shared offset {}", bytes, offset - kSharedStart);
  }
  return data;
}

const std::byte* SharedMemory::read(unsigned offset, unsigned bytes) {
  const std::byte* data = aligned(offset, bytes);
  if ((chunk(offset).loading & words_of(offset, bytes)) != 0) race("reads", offset);
  return data;
}

std::byte* SharedMemory::write(unsigned offset, unsigned bytes) {
  std::byte* data = aligned(offset, bytes);
  Chunk& state = chunk(offset);
  if ((state.loading & words_of(offset, bytes)) != 0 || state.readers > 0) race("overwrites", offset);
  state.swizzle = 0;
  return data;
}

SharedMemory::Claimant SharedMemory::claimant(const Call& call) {
  for (std::size_t i = 0; i < claimants_.size(); ++i) {
    const model::Place& known = claimants_[i].place;
    if (known.line == call.place.line && known.file == call.place.file &&
        claimants_[i].function == call.function) {
      return static_cast<Claimant>(i);
    }
  }
  claimants_.push_back(call);
  return static_cast<Claimant>(claimants_.size() - 1);
}

void SharedMemory::start_load(unsigned offset, unsigned bytes, unsigned swizzle, Claimant by) {
  const unsigned step = std::min(bytes, kChunkBytes);
  for (unsigned next = offset; next < offset + bytes; next += step) {
    write(next, step);
    Chunk& state = chunk(next);
    state = {static_cast<std::uint8_t>(state.loading | words_of(next, step)),
             static_cast<std::uint8_t>(swizzle), 0, by};
  }
  std::memset(at(offset, bytes), kPoison, bytes);
}

void SharedMemory::finish_load(unsigned offset, unsigned bytes) {
  const unsigned step = std::min(bytes, kChunkBytes);
  for (unsigned next = offset; next < offset + bytes; next += step)
    chunk(next).loading &= ~words_of(next, step);
}

void SharedMemory::start_read(unsigned offset, unsigned swizzle, Claimant by) {
  read(offset, kChunkBytes);
  Chunk& state = chunk(offset);
  if (state.swizzle != 0 && state.swizzle != swizzle) {
    fault("reads shared offset {} with {}, but a TMA load wrote it with {}", offset - kSharedStart,
          swizzle_name(swizzle), swizzle_name(state.swizzle));
  }
  ++state.readers;
  state.claimant = by;
}

void SharedMemory::out_of_bounds(unsigned offset, unsigned bytes) const {
  fault("is out of bounds: {} bytes at shared offset {}, but the block has {} bytes of shared memory", bytes,
        std::int64_t{offset} - kSharedStart, size_);
}

void SharedMemory::race(const char* verb, unsigned offset) {
  const Chunk& state = chunk(offset);
  const Call& other = claimants_[state.claimant];
  fault("{} shared offset {}, which the {} at {}:{} {}", verb, offset - kSharedStart, other.function,
        other.place.file, other.place.line,
        state.loading != 0 ? "is still filling. Is a wait missing?"
                           : "may still read. Was the buffer released early, or is a wait missing?");
}

}  // namespace jitgemm::emulator
