// Models of ordinary loads and stores: ptx/global.cuh, ptx/shared.cuh and a peer's shared memory.
#include "machine/memory.hpp"

#include <bit>
#include <cstring>
#include <limits>

#include "machine/synchronization.hpp"
#include "ptx/atomic.cuh"
#include "ptx/cluster.cuh"
#include "ptx/global.cuh"
#include "ptx/shared.cuh"
#include "ptx/tma.cuh"

namespace jitgemm::emulator {
namespace {

void check_global(const void* address, unsigned bytes) {
  check_previous_kernel_ended();
  check_allocated(address, bytes);
  check_aligned(address, bytes);
}

}  // namespace

Block& block_at(unsigned address) {
  const unsigned rank = address >> kRankShift;
  if (rank >= cluster().blocks.size()) {
    fault("reaches for the block of rank {}, in a cluster of {}", rank, cluster().blocks.size());
  }
  Block& block = cluster().blocks[rank];
  if (block.live_warps == 0) fault("touches the shared memory of block {}, which has ended", block.index);
  return block;
}

unsigned local_offset(const Thread& thread, unsigned address) {
  if (address >> kRankShift != thread.block->rank) {
    fault("is out of bounds: shared address {:#x} is not in this block, whose memory starts at {:#x}",
          address, model::shared_base());
  }
  return offset_of(address);
}

void check_allocated(const void* address, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const Allocation* allocation = cluster().memory.find(start, bytes);
  if (allocation == nullptr) fault("is out of bounds: {}", cluster().memory.locate(start, bytes));
  if (allocation->device != cluster().launch.device) {
    fault("runs on device {} and touches {}, which is on device {}", cluster().launch.device, address,
          allocation->device);
  }
}

void check_aligned(const void* address, unsigned bytes) {
  if ((reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) != 0) {
    fault("makes a misaligned access of {} bytes at {}", bytes, address);
  }
}

void check_previous_kernel_ended() {
  if (!cluster().previous_kernel_ended) {
    fault(
        "touches global memory before wait_for_previous_kernel(), in a launch that may overlap that kernel");
  }
}

void model::untyped::load_global(void* value, const void* address, unsigned bytes, Place place) {
  enter(__func__, place);
  check_global(address, bytes);
  std::memcpy(value, address, bytes);
}

unsigned model::untyped::peek_global(const void* address, Place place) {
  enter(__func__, place);
  check_allocated(address, sizeof(unsigned));
  check_aligned(address, sizeof(unsigned));
  if (cluster().previous_kernel_ended) return *static_cast<const unsigned*>(address);
  // That kernel might write anything meanwhile, so these are numbers of every magnitude.
  constexpr unsigned kHalf = 1U << 16U;
  const unsigned high = cluster().random_below(kHalf);
  const unsigned bits = high * kHalf + cluster().random_below(kHalf);
  return bits >> cluster().random_below(std::numeric_limits<unsigned>::digits);
}

void model::prefetch_global(const void* address, bool live, Place place) {
  enter(__func__, place);
  if (live) check_allocated(address, 1);
}

void model::tma_prefetch(const void* address, unsigned bytes, Place place) {
  enter(__func__, place);
  check_allocated(address, bytes);
  check_aligned(address, kChunkBytes);
  if (bytes % kChunkBytes != 0) fault("prefetches {} bytes, which are not whole chunks", bytes);
}

void model::untyped::store_global(void* address, const void* value, unsigned bytes, Place place) {
  enter(__func__, place);
  check_global(address, bytes);
  std::memcpy(address, value, bytes);
}

void model::untyped::compare_and_swap(void* address, void* expected, const void* desired, unsigned bytes,
                                      Place place) {
  enter(__func__, place);
  check_global(address, bytes);
  if (std::memcmp(address, expected, bytes) == 0) {
    std::memcpy(address, desired, bytes);
  } else {
    std::memcpy(expected, address, bytes);
  }
}

unsigned model::read_counter(const unsigned* counter, Place place) {
  constexpr unsigned kMostReads = 100'000;
  Thread& thread = enter(__func__, place);
  check_global(counter, sizeof(unsigned));
  if (++thread.counter_reads > kMostReads) {
    fault("spins on a counter. No block may wait for one outside its cluster, which may not be running");
  }
  const unsigned value = *counter;
  cluster().stall();
  return value;
}

unsigned model::increment_counter(unsigned* counter, unsigned last, Place place) {
  enter(__func__, place);
  check_global(counter, sizeof(unsigned));
  const unsigned old = *counter;
  *counter = old >= last ? 0 : old + 1;
  return old;
}

model::SharedAddress model::shared_base() {
  return in_block(kSharedStart, cluster().thread().block->rank).value;
}

void model::untyped::load_shared(void* value, SharedAddress address, unsigned bytes, Place place) {
  const Thread& thread = enter(__func__, place);
  std::memcpy(value, thread.block->shared.read(local_offset(thread, address), bytes), bytes);
}

void model::untyped::store_shared(SharedAddress address, const void* value, unsigned bytes, Place place) {
  const Thread& thread = enter(__func__, place);
  std::memcpy(thread.block->shared.write(local_offset(thread, address), bytes), value, bytes);
}

void model::store_matrices(SharedAddress row_address, kernels::Words<4> words, Place place) {
  using Halves = std::array<std::uint16_t, 8>;
  struct Lane {
    unsigned row_offset;
    Halves halves;
  };
  Thread& thread = enter(__func__, place);
  Lane own{local_offset(thread, row_address), std::bit_cast<Halves>(words)};
  across_warp(thread, own, [&](const auto& lane) {
    for (unsigned giver = 0; giver < kWarpSize; ++giver) {
      Halves values{};
      for (unsigned column = 0; column < values.size(); ++column)
        values[column] = lane(giver % 8 * 4 + column / 2).halves[giver / 8 * 2 + column % 2];
      std::memcpy(thread.block->shared.write(lane(giver).row_offset, kChunkBytes), values.data(),
                  kChunkBytes);
    }
  });
}

// Every write is visible to everyone at once, so a fence has nothing to do.
void model::fence_for_async_proxy() {}

model::ClusterAddress model::in_block(SharedAddress local, unsigned rank) {
  return {rank << kRankShift | offset_of(local)};
}

kernels::Words<4> model::load_cluster(ClusterAddress address, unsigned offset, Place place) {
  enter(__func__, place);
  const unsigned source = address.value + offset;
  kernels::Words<4> words;
  std::memcpy(&words, block_at(source).shared.read(offset_of(source), sizeof words), sizeof words);
  return words;
}

}  // namespace jitgemm::emulator
