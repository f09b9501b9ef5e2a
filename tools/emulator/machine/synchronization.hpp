// How threads meet, for the models that build on it.
#pragma once

#include "machine/cluster.hpp"

namespace jitgemm::emulator {

/// Waits for the rest of the group. True in the one thread that is to carry the instruction out.
bool gather(Group& group, Thread& thread);

/// Runs `action` once, when every live member of the group has arrived. It may suspend; all leave after it.
template <class Action>
void together(Group& group, Thread& thread, const Action& action) {
  if (!gather(group, thread)) return;
  action();
  group.leader = nullptr;
  Cluster::wake_all(group.waiting);
}

/// Faults unless the group has `size` live members.
void require_whole(const Group& group, unsigned size);

/// An instruction to which each lane of a whole warp brings something. `action` runs once, and is given a
/// function from a lane's number to what that lane brought.
template <class Lane, class Action>
void across_warp(Thread& thread, Lane& own, const Action& action) {
  Warp& warp = thread.block->warp_of(thread);
  warp.operands[thread.index % kWarpSize] = &own;
  together(warp, thread, [&] {
    require_whole(warp, kWarpSize);
    action([&warp](unsigned lane) -> Lane& { return *static_cast<Lane*>(warp.operands[lane]); });
  });
}

/// The registers that ptxas gives each thread of a kernel that redistributes them.
int registers_at_entry(const model::Entry& entry);

/// Releases the barriers that only this thread held up, and faults if it leaves work in flight.
void end_thread(Thread& thread);

/// Faults unless an initialised mbarrier lies there.
Mbarrier& mbarrier_at(Block& block, unsigned offset);

/// Lands those of the thread's first `count` async copies that are still in flight.
void land_copies(Thread& thread, std::uint64_t count);

/// Counts bytes that the copy engine has delivered.
void complete_bytes(Mbarrier& barrier, unsigned bytes);

}  // namespace jitgemm::emulator
