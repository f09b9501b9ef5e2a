// The state of a block and of its threads. The models in this folder share it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <boost/context/fiber.hpp>

#include "machine/launch.hpp"
#include "machine/shared_memory.hpp"
#include "ptx/wgmma.cuh"

namespace jitgemm::emulator {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kWarpgroupSize = 128;
inline constexpr unsigned kNamedBarriers = 16;

struct Block;

/// Says what a suspended thread waits for. It is called only to report a deadlock.
using Reason = std::function<std::string()>;

/// One thread's asynchronous instructions of one kind, which it commits in groups.
struct CommitGroups {
  std::uint64_t started = 0;
  std::uint64_t retired = 0;
  std::vector<std::uint64_t> ends;  ///< What `started` was at each commit that no wait has covered.

  void commit() { ends.push_back(started); }

  /// How many instructions, from the first ever, a wait that leaves `pending` groups covers.
  std::uint64_t covered_by_wait(unsigned pending) {
    if (ends.size() <= pending) return retired;
    const std::uint64_t covered = ends[ends.size() - pending - 1];
    ends.erase(ends.begin(), ends.end() - pending);
    return covered;
  }
};

struct CopyInFlight {
  unsigned offset, bytes;
  std::array<std::byte, kChunkBytes> data;
};

struct Thread {
  Block* block = nullptr;
  unsigned index = 0;
  Call call{};                     ///< Its latest.
  const Reason* reason = nullptr;  ///< Set while it is suspended.
  bool ended = false;

  /// The phase of the cluster's barrier that it has arrived in, counted from 1, until it has waited.
  std::uint64_t cluster_phase = 0;
  unsigned counter_reads = 0;
  bool fenced_wgmma = false;
  CommitGroups wgmmas;
  CommitGroups copies;
  std::vector<CopyInFlight> copies_in_flight;  ///< The oldest first.
  CommitGroups stores;
  std::vector<std::function<void()>> stores_in_flight;  ///< Each finishes one, the oldest first.

  boost::context::fiber fiber;  ///< Empty until it first runs.
};

/// Threads that run some instructions together: a warp or a warpgroup.
struct Group {
  const char* name = nullptr;
  unsigned live = 0;  ///< Members that have not ended.
  std::vector<Thread*> waiting;
  Thread* leader = nullptr;  ///< The last to arrive, while it carries the instruction out for all.
};

struct Warp : Group {
  std::uint32_t ready = 0;                  ///< A bit for each lane that can run.
  std::array<void*, kWarpSize> operands{};  ///< What each lane brings to the instruction at hand.
};

struct WgmmaInFlight {
  model::WgmmaOperands operands;
  std::array<void*, kWarpgroupSize> sums;
  std::vector<kernels::Words<4>> left;  ///< Each thread's, if it is in registers.
  std::vector<unsigned> claimed;        ///< Chunks of shared memory.
};

struct Warpgroup : Group {
  int registers = 0;  ///< Of each thread.
  std::deque<WgmmaInFlight> wgmmas;
};

struct NamedBarrier {
  unsigned expected = 0;  ///< 0 for every thread that has not ended.
  unsigned arrived = 0;
  std::vector<Thread*> waiting;
};

struct Mbarrier {
  unsigned offset = 0;
  unsigned arrivals = 0;  ///< Of each phase.
  unsigned missing_arrivals = 0;
  std::int64_t missing_bytes = 0;  ///< Negative when they land before they are expected.
  std::uint64_t phase = 0;
  std::uint64_t awaited_phases = 0;  ///< Those whose end some thread has seen.
  std::vector<Thread*> waiting;
};

struct Block {
  Block(const Launch& launch, unsigned block_index);

  Warp& warp_of(const Thread& thread) { return warps[thread.index / kWarpSize]; }
  Warpgroup& warpgroup_of(const Thread& thread) { return warpgroups[thread.index / kWarpgroupSize]; }

  unsigned index;
  unsigned rank;
  unsigned live_warps = 0;
  unsigned loads_in_flight = 0;
  int free_registers = 0;  ///< Of one thread in each warpgroup.
  std::vector<Thread*> waiting_for_registers;
  SharedMemory shared;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  std::array<NamedBarrier, kNamedBarriers> barriers;
  std::deque<Mbarrier> mbarriers;
  std::vector<Thread> threads;
};

}  // namespace jitgemm::emulator
