// Models of ptx/mbarrier.cuh.
#include "ptx/mbarrier.cuh"

#include <cstring>

#include "machine/memory.hpp"
#include "machine/synchronization.hpp"

namespace jitgemm::emulator {
namespace {

/// The hardware keeps 20 bits for each count.
constexpr unsigned kLargestCount = (1U << 20U) - 1;

/// What a barrier's 8 bytes hold here, so that one that has been overwritten shows.
struct Marker {
  static constexpr std::uint32_t kMagic = 0xBA221E25;

  std::uint32_t magic;
  std::uint32_t index;
};

void end_phase_if_complete(Mbarrier& barrier) {
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  ++barrier.phase;
  barrier.missing_arrivals = barrier.arrivals;
  Cluster::wake_all(barrier.waiting);
}

void require_room_for_arrival(const Mbarrier& barrier) {
  if (barrier.missing_arrivals == 0) {
    fault(
        "arrives at the mbarrier at shared offset {}, whose phase has all its {} arrivals and lacks only {} "
        "bytes",
        barrier.offset - kSharedStart, barrier.arrivals, barrier.missing_bytes);
  }
  if (barrier.missing_arrivals == 1 && barrier.awaited_phases < barrier.phase) {
    fault("ends phase {} of the mbarrier at shared offset {}, but nobody has waited for the one before",
          barrier.phase, barrier.offset - kSharedStart);
  }
}

void arrive(Mbarrier& barrier, unsigned expected_bytes) {
  require_room_for_arrival(barrier);
  barrier.missing_bytes += expected_bytes;
  --barrier.missing_arrivals;
  end_phase_if_complete(barrier);
  cluster().yield();
}

}  // namespace

Mbarrier& mbarrier_at(Block& block, unsigned offset) {
  Marker marker{};
  std::memcpy(&marker, block.shared.read(offset, sizeof marker), sizeof marker);
  if (marker.magic != Marker::kMagic || marker.index >= block.mbarriers.size()) {
    fault("uses an mbarrier at shared offset {} of block {} that is not initialised yet, or was overwritten",
          offset - kSharedStart, block.index);
  }
  return block.mbarriers[marker.index];
}

void complete_bytes(Mbarrier& barrier, unsigned bytes) {
  barrier.missing_bytes -= bytes;
  end_phase_if_complete(barrier);
}

void model::mbarrier_init(SharedAddress barrier, unsigned arrivals, Place place) {
  const Thread& thread = enter(__func__, place);
  if (arrivals == 0 || arrivals > kLargestCount)
    fault("gives a count of {}, outside 1 to {}", arrivals, kLargestCount);
  Block& block = *thread.block;
  const unsigned offset = local_offset(thread, barrier);
  const Marker marker{Marker::kMagic, static_cast<std::uint32_t>(block.mbarriers.size())};
  std::memcpy(block.shared.write(offset, sizeof marker), &marker, sizeof marker);
  Mbarrier& fresh = block.mbarriers.emplace_back();
  fresh.offset = offset;
  fresh.arrivals = fresh.missing_arrivals = arrivals;
}

void model::mbarrier_init_fence() {}

void model::mbarrier_arrive(SharedAddress barrier, Place place) {
  const Thread& thread = enter(__func__, place);
  arrive(mbarrier_at(*thread.block, local_offset(thread, barrier)), 0);
}

void model::mbarrier_arrive(ClusterAddress barrier, Place place) {
  enter(__func__, place);
  arrive(mbarrier_at(block_at(barrier.value), offset_of(barrier.value)), 0);
}

void model::mbarrier_arrive_and_expect(SharedAddress barrier, unsigned bytes, Place place) {
  const Thread& thread = enter(__func__, place);
  if (bytes > kLargestCount)
    fault("expects {} bytes, more than the {} that a phase can count", bytes, kLargestCount);
  arrive(mbarrier_at(*thread.block, local_offset(thread, barrier)), bytes);
}

void model::send(ClusterAddress destination, unsigned value, ClusterAddress barrier, Place place) {
  enter(__func__, place);
  Block& block = block_at(barrier.value);
  if (&block_at(destination.value) != &block) fault("stores in one block, and tells another's mbarrier");
  std::memcpy(block.shared.write(offset_of(destination.value), sizeof value), &value, sizeof value);
  arrive(mbarrier_at(block, offset_of(barrier.value)), 0);
}

void model::async_copy_arrive(SharedAddress barrier, Place place) {
  Thread& thread = enter(__func__, place);
  Mbarrier& state = mbarrier_at(*thread.block, local_offset(thread, barrier));
  require_room_for_arrival(state);
  const auto land = [&thread, &state, count = thread.copies.started] {
    land_copies(thread, count);
    --state.missing_arrivals;
    end_phase_if_complete(state);
  };
  cluster().start({land, &state.waiting});
}

void model::mbarrier_wait(SharedAddress barrier, unsigned parity, Place place) {
  const Thread& thread = enter(__func__, place);
  if (parity > 1) fault("waits for parity {}, which is neither 0 nor 1", parity);
  Mbarrier& state = mbarrier_at(*thread.block, local_offset(thread, barrier));
  // As on the hardware, a thread that sleeps through two phases sees neither.
  while (state.phase % 2 == parity) {
    cluster().wait_in(state.waiting, [&state] {
      return fmt::format(
          "phase {} of the mbarrier at shared offset {}, which lacks {} of {} arrivals and {} bytes",
          state.phase, state.offset - kSharedStart, state.missing_arrivals, state.arrivals,
          state.missing_bytes);
    });
  }
  state.awaited_phases = state.phase;
}

}  // namespace jitgemm::emulator
