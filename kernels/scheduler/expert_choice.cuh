#pragma once

#include "params/experts.cuh"
#include "tile/reading.cuh"

namespace jitgemm::kernels {

/// A slot's local expert, or `choice.experts` if it has none or is not `live`.
template <bool kHasMap, Reading kReading = Reading::settled>
JITGEMM_DEVICE std::uint32_t expert_of(const ExpertChoice& choice, std::uint32_t token, std::uint32_t slot,
                                       bool live = true) {
  const std::uint32_t id =
      read_word<kReading>(choice.ids + token * choice.token_stride + slot * choice.slot_stride, live);
  const bool is_known = live && id < choice.ids_end;
  const std::uint32_t expert =
      kHasMap ? read_word<kReading>(choice.map + id * choice.map_stride, is_known) : id;
  return is_known && expert < choice.experts ? expert : choice.experts;
}

}  // namespace jitgemm::kernels
