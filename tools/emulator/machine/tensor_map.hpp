#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace jitgemm::emulator {

/// What the emulator's driver keeps in the 128 bytes of a CUtensorMap. Index 0 is the contiguous axis.
struct TensorMap {
  static constexpr std::uint64_t kMagic = 0x70616D20524F534E;
  static constexpr unsigned kRank = 3;

  std::uint64_t magic;
  std::byte* base;
  std::array<std::uint64_t, kRank> sizes;
  std::array<std::uint64_t, kRank - 1> stride_bytes;  ///< Of axes 1 and 2.
  std::array<unsigned, kRank> box;
  unsigned element_bytes;
  unsigned swizzle;  ///< In bytes: 16 for none.
  bool rounds_to_tf32;

  [[nodiscard]] unsigned row_bytes() const { return box[0] * element_bytes; }
  [[nodiscard]] unsigned box_bytes() const { return row_bytes() * box[1] * box[2]; }
};

}  // namespace jitgemm::emulator
