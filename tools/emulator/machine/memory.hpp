// The checks behind every access of a kernel to memory.
#pragma once

#include <cstddef>

#include "machine/block.hpp"

namespace jitgemm::emulator {

/// The block that an address in the cluster's shared memory belongs to. Faults if it has ended.
Block& block_at(unsigned address);

/// The offset of a shared address that must lie in the thread's own block.
unsigned local_offset(const Thread& thread, unsigned address);

/// Faults unless one allocation on the kernel's device holds the range.
void check_allocated(const void* address, std::size_t bytes);

/// Faults unless the address is a multiple of `bytes`, a power of two.
void check_aligned(const void* address, unsigned bytes);

/// Faults if the kernel ahead of this one may still be running.
void check_previous_kernel_ended();

}  // namespace jitgemm::emulator
