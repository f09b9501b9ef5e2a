// Which expert each of a token's slots goes to.
#pragma once

#include "std/cstdint.cuh"

namespace jitgemm::kernels {

struct ExpertChoice {
  const std::int32_t* ids;  ///< [tokens, top k]
  std::int64_t token_stride, slot_stride;
  const std::int32_t* map;  ///< From an id to a local expert, or null if they are the same.
  std::int64_t map_stride;
  std::uint32_t ids_end;  ///< Ids from here on, and negative ones, name no expert.
  std::uint32_t experts;  ///< The local ones.
};

}  // namespace jitgemm::kernels
