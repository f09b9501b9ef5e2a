// How a grouped GEMM learns where its groups lie.
//
// A small kernel reads the caller's ids, offsets or counts, and writes a table in which the GEMM finds any
// tile's group with one look. The rows of A, which are the kernel's rows or, if the operands are swapped, its
// columns, are called tokens here.
#pragma once

#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels {

/// From `ids` to `depth`, as in the public API. The last two need no table: the batch's first two axes are a
/// token's slots and the tokens, and each slot's place along the third is its expert, mapped or not.
enum class Grouping : std::uint8_t { none, ids, offsets, counts, depth, experts, mapped_experts };

JITGEMM_HOST_DEVICE constexpr bool groups_tokens(Grouping grouping) {
  return grouping != Grouping::none && grouping < Grouping::depth;
}

struct GroupVector {
  const std::int32_t* data;
  std::int64_t stride;
};

/// A group's tokens are cut into slots of one tile's worth, and a few slots in a row form a band, as in
/// Schedule. Under Grouping::depth a group has one slot, and `begin` and `end` count the depth.
struct alignas(32) Band {
  std::uint32_t group;
  std::uint32_t begin;     ///< The band's first token.
  std::uint32_t used_end;  ///< Of the group's tokens. From here to `end` is padding that becomes zeros.
  std::uint32_t end;
  std::uint32_t first_slot, height;
};

/// It is followed by each slot's Band.
struct alignas(Band) GroupTable {
  std::uint32_t slots;
  std::uint32_t claims;  ///< Counts the tiles that workers have claimed, from zero.

  JITGEMM_HOST_DEVICE Band* bands() { return reinterpret_cast<Band*>(this + 1); }
  [[nodiscard]] JITGEMM_HOST_DEVICE const Band* bands() const {
    return reinterpret_cast<const Band*>(this + 1);
  }
};

constexpr int kGroupTableThreads = 256;
constexpr int kGroupTableSharedBytes = 32;

struct GroupTableParams {
  GroupVector source;
  GroupTable* table;
  std::uint32_t groups;
  std::uint32_t extent;  ///< What is shared out: all the tokens, those of one group's matrix, or the depth.
  std::uint32_t alignment;
  std::uint32_t slot_tokens, band_height;
  bool has_start;  ///< Whether offsets begin with where the first group starts.
};

}  // namespace jitgemm::kernels
