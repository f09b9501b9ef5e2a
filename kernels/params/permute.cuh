// What the kernel that permutes weights is told.
#pragma once

#include "params/view.cuh"

namespace jitgemm::kernels {

/// What a warp copies at a time: a patch of rows by chunks of 16 bytes. With eight rows and four chunks in
/// each access, both orders move whole sectors.
constexpr int kPermutedPatchRows = 8, kPermutedPatchChunks = 16;

struct PermuteParams {
  View plain, permuted;  ///< Each has one batch axis.
  std::uint32_t chunks_per_row, patches;
  Divisor patches_per_matrix, patches_per_row;
};

}  // namespace jitgemm::kernels
