// A layer's outputs on the host.
#pragma once

#include <span>
#include <vector>

#include "bench/moe/layer.hpp"
#include "bench/reference.hpp"

namespace jitgemm::bench {

/// Those columns of one token's output, under the first routing. It takes a whole pass over w1 for each slot.
[[nodiscard]] std::vector<Estimate> estimate_token(const MoeLayer& layer, std::span<const Contents> contents,
                                                   std::int64_t token, std::span<const std::int64_t> columns);

}  // namespace jitgemm::bench
