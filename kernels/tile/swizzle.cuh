#pragma once

#include "params/geometry.cuh"
#include "params/view.cuh"

namespace jitgemm::kernels {

constexpr int kLineChunks = kLineBytes / kChunkBytes;

/// The pattern repeats after this many lines, so swizzled tiles start on a multiple of 1024 bytes.
constexpr int kSwizzleLines = 8;

/// Where a 16-byte chunk of a line lies in a tile. Each of eight lines orders its chunks differently, so that
/// a column of chunks covers all the banks. The copy engine and wgmma know this as the 128-byte swizzle.
JITGEMM_DEVICE constexpr std::uint32_t swizzled_offset(std::uint32_t line, std::uint32_t chunk) {
  return line * kLineBytes + (chunk ^ (line % kSwizzleLines)) * kChunkBytes;
}

JITGEMM_DEVICE constexpr std::uint32_t swizzled_byte(std::uint32_t line, std::uint32_t byte) {
  return swizzled_offset(line, byte / kChunkBytes) + byte % kChunkBytes;
}

}  // namespace jitgemm::kernels
