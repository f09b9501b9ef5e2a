// What a sequence and a choice of overlap mean to the portable skeleton. kernels/mainloop/sequencer.cuh
// carries them out.
#pragma once

#include <span>
#include <string>

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

std::span<const std::uint8_t> masks_of(const Sequence& sequence);

/// Whether a portable kernel should write a tile's output during the next tile, if it has the buffers.
bool wants_deferred_stores(const Routing& routing);

/// The lines of `explain` about both. There are none if the routing asks for neither.
std::string describe_order(const Routing& routing, const Design& design);

}  // namespace jitgemm::ops::gemm
