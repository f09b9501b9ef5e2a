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

/// The registers that ptxas gives each thread of a kernel that redistributes them.
int registers_at_entry(const model::Entry& entry);

/// Releases the barriers that only this thread held up, and faults if it leaves work in flight.
void end_thread(Thread& thread);

/// Faults unless an initialised mbarrier lies there.
Mbarrier& mbarrier_at(Block& block, unsigned offset);

/// Counts bytes that the copy engine has delivered.
void complete_bytes(Mbarrier& barrier, unsigned bytes);

}  // namespace jitgemm::emulator
