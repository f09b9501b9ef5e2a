// The bits of a mask that names memory operations of the portable main loop.
#pragma once

namespace jitgemm::kernels {

/// A and B are the formula's, whichever side of the kernel they are on.
constexpr int kSharedLoadA = 1, kSharedLoadB = 2;
constexpr int kGlobalLoadA = 4, kGlobalLoadB = 8;
constexpr int kSharedStoreA = 16, kSharedStoreB = 32;
constexpr int kGlobalStoreOut = 64;

}  // namespace jitgemm::kernels
