// What the router's kernel is told.
#pragma once

#include "std/cstdint.cuh"

namespace jitgemm::kernels {

/// Each lane of a warp rates one group.
constexpr int kMaxExpertGroups = 32;

/// Up to this many experts, a token's warp keeps them in registers. More are read again for each choice.
constexpr int kMaxHeldExperts = 512;

/// A row for each token. Strides count elements.
struct TokenRows {
  const void* data;
  std::int64_t token_stride, stride;
};

struct RouteParams {
  TokenRows logits, bias, ids, weights;
  std::uint32_t tokens;
  float factor;
};

}  // namespace jitgemm::kernels
