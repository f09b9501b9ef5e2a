// Models of ptx/thread.cuh, of ptx/warp.cuh and of the cluster's barrier.
#include <algorithm>
#include <array>
#include <bit>

#include "machine/synchronization.hpp"
#include "ptx/cluster.cuh"
#include "ptx/thread.cuh"
#include "ptx/warp.cuh"

namespace jitgemm::emulator {
namespace {

unsigned expected_at(const NamedBarrier& barrier, const Block& block) {
  return barrier.expected != 0 ? barrier.expected : block.live_warps * kWarpSize;
}

bool release_if_complete(NamedBarrier& barrier, const Block& block) {
  if (barrier.arrived < expected_at(barrier, block)) return false;
  barrier.arrived = 0;
  Cluster::wake_all(barrier.waiting);
  return true;
}

/// The hardware counts whole warps. `threads` is 0 for the whole block.
void arrive_at_barrier(Thread& thread, unsigned id, unsigned threads, bool wait) {
  Block& block = *thread.block;
  if (id >= kNamedBarriers) fault("uses barrier {}, but a block has {}", id, kNamedBarriers);
  if (threads % kWarpSize != 0)
    fault("gives barrier {} a count of {}, which is not whole warps", id, threads);
  together(block.warp_of(thread), thread, [&] {
    NamedBarrier& barrier = block.barriers[id];
    if (barrier.arrived > 0 && barrier.expected != threads) {
      fault("gives barrier {} a count of {}, but the threads already there expect {}", id, threads,
            expected_at(barrier, block));
    }
    barrier.expected = threads;
    barrier.arrived += kWarpSize;
    if (release_if_complete(barrier, block) || !wait) return;
    cluster().wait_in(barrier.waiting, [&block, id] {
      const NamedBarrier& held = block.barriers[id];
      return fmt::format("barrier {}, which has {} of {} threads", id, held.arrived,
                         expected_at(held, block));
    });
  });
}

void count_at_cluster_barrier() {
  ClusterBarrier& barrier = cluster().barrier;
  if (--barrier.missing > 0) return;
  ++barrier.phase;
  barrier.missing = barrier.live;
  Cluster::wake_all(barrier.waiting);
}

void leave(Group& group) {
  --group.live;
  if (group.live == 0 || group.waiting.size() < group.live) return;
  group.leader = group.waiting.back();
  group.waiting.pop_back();
  Cluster::wake(*group.leader);
}

}  // namespace

bool gather(Group& group, Thread& thread) {
  if (!group.waiting.empty() && group.waiting.front()->call.function != thread.call.function) {
    const Thread& other = *group.waiting.front();
    fault("has diverged from thread {} of its {}, which is in {} at {}:{}", other.index, group.name,
          other.call.function, other.call.place.file, other.call.place.line);
  }
  if (group.waiting.size() + 1 == group.live) {
    group.leader = &thread;
  } else {
    cluster().wait_in(group.waiting, [&group] {
      return group.leader != nullptr ? (*group.leader->reason)()
                                     : fmt::format("the rest of the {}", group.name);
    });
  }
  return group.leader == &thread;
}

void require_whole(const Group& group, unsigned size) {
  if (group.live != size)
    fault("needs a whole {}, but only {} of {} threads run", group.name, group.live, size);
}

int registers_at_entry(const model::Entry& entry) {
  constexpr unsigned kRegistersPerSm = 65536;
  return static_cast<int>(
      std::min(256U, kRegistersPerSm / (entry.max_threads * entry.blocks_per_sm) / 8 * 8));
}

void end_thread(Thread& thread) {
  if (thread.wgmmas.retired < thread.wgmmas.started)
    fault("has a wgmma in flight that no wgmma_wait covered");
  if (!thread.stores_in_flight.empty()) fault("has a TMA store in flight that no tma_store_wait covered");
  thread.ended = true;
  Block& block = *thread.block;
  leave(block.warpgroup_of(thread));
  leave(block.warp_of(thread));
  if (block.warp_of(thread).live == 0) {
    --block.live_warps;
    release_if_complete(block.barriers[0], block);
  }
  if (block.live_warps == 0 && block.loads_in_flight > 0) {
    fault("ends its block while {} TMA loads into it are in flight", block.loads_in_flight);
  }
  --cluster().barrier.live;
  if (thread.cluster_phase != cluster().barrier.phase) count_at_cluster_barrier();
}

unsigned model::thread_index() { return cluster().thread().index; }
unsigned model::block_index() { return cluster().thread().block->index; }
unsigned model::block_count() { return cluster().launch.blocks; }

void model::sync_warp(Place place) {
  Thread& thread = enter(__func__, place);
  together(thread.block->warp_of(thread), thread, [] {});
}

void model::sync_block(Place place) { arrive_at_barrier(enter(__func__, place), 0, 0, true); }

void model::barrier_sync(unsigned id, unsigned threads, Place place) {
  arrive_at_barrier(enter(__func__, place), id, threads, true);
}

void model::barrier_arrive(unsigned id, unsigned threads, Place place) {
  arrive_at_barrier(enter(__func__, place), id, threads, false);
}

unsigned model::shuffle(unsigned value, unsigned source, Place place) {
  struct Lane {
    unsigned value, source, result;
  };
  Lane own{value, source % kWarpSize, 0};
  across_warp(enter(__func__, place), own, [](const auto& lane) {
    for (unsigned l = 0; l < kWarpSize; ++l) lane(l).result = lane(lane(l).source).value;
  });
  return own.result;
}

unsigned model::reduce_max(unsigned value, Place place) {
  across_warp(enter(__func__, place), value, [](const auto& lane) {
    unsigned largest = 0;
    for (unsigned l = 0; l < kWarpSize; ++l) largest = std::max(largest, lane(l));
    for (unsigned l = 0; l < kWarpSize; ++l) lane(l) = largest;
  });
  return value;
}

unsigned model::transpose_matrix(unsigned pair, Place place) {
  auto halves = std::bit_cast<std::array<std::uint16_t, 2>>(pair);
  across_warp(enter(__func__, place), halves, [](const auto& lane) {
    const auto at = [&](unsigned row, unsigned column) -> auto& {
      return lane(row * 4 + column / 2)[column % 2];
    };
    for (unsigned row = 0; row < 8; ++row) {
      for (unsigned column = 0; column < row; ++column) std::swap(at(row, column), at(column, row));
    }
  });
  return std::bit_cast<unsigned>(halves);
}

bool model::elect_one(Place place) {
  Thread& thread = enter(__func__, place);
  Warp& warp = thread.block->warp_of(thread);
  together(warp, thread, [&] { require_whole(warp, kWarpSize); });
  // PTX promises no particular lane, so other seeds find code that counts on lane 0.
  return thread.index % kWarpSize == cluster().launch.seed % kWarpSize;
}

void model::set_registers(int registers, Place place) {
  Thread& thread = enter("setmaxnreg", place);
  Block& block = *thread.block;
  Warpgroup& warpgroup = block.warpgroup_of(thread);
  if (registers < 24 || registers > 256 || registers % 8 != 0) {
    fault("asks for {} registers, which is not a multiple of 8 from 24 to 256", registers);
  }
  together(warpgroup, thread, [&] {
    require_whole(warpgroup, kWarpgroupSize);
    const int wanted = registers - warpgroup.registers;
    while (wanted > block.free_registers) {
      cluster().wait_in(block.waiting_for_registers, [&block, wanted] {
        return fmt::format("{} more registers, but the block's pool has {} left", wanted,
                           block.free_registers);
      });
    }
    block.free_registers -= wanted;
    warpgroup.registers = registers;
    Cluster::wake_all(block.waiting_for_registers);
  });
}

void model::wait_for_previous_kernel(Place place) {
  enter(__func__, place);
  Cluster& own = cluster();
  if (own.previous_kernel_ended) return;
  if (own.waiting_for_previous_kernel.empty()) {
    own.start({[&own] {
      own.previous_kernel_ended = true;
      Cluster::wake_all(own.waiting_for_previous_kernel);
    }});
  }
  own.wait_in(own.waiting_for_previous_kernel, {});
}

void model::cluster_arrive(Place place) {
  Thread& thread = enter(__func__, place);
  if (thread.cluster_phase != 0) fault("arrives at the cluster's barrier again without having waited");
  thread.cluster_phase = cluster().barrier.phase;
  count_at_cluster_barrier();
}

void model::cluster_wait(Place place) {
  Thread& thread = enter(__func__, place);
  ClusterBarrier& barrier = cluster().barrier;
  if (thread.cluster_phase == 0) fault("waits at the cluster's barrier without having arrived");
  if (thread.cluster_phase == barrier.phase) {
    cluster().wait_in(barrier.waiting, [&barrier] {
      return fmt::format("the cluster's barrier, which lacks {} threads", barrier.missing);
    });
  }
  thread.cluster_phase = 0;
}

}  // namespace jitgemm::emulator
