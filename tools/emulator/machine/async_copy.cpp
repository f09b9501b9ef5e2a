// Models of ptx/async_copy.cuh. A copy lands only when its own thread waits for it, or as late as an mbarrier
// lets it.
#include "ptx/async_copy.cuh"

#include <cstring>

#include "machine/memory.hpp"
#include "machine/synchronization.hpp"

namespace jitgemm::emulator {

void model::untyped::async_copy(SharedAddress destination, const void* source, unsigned bytes,
                                unsigned live_bytes, Place place) {
  Thread& thread = enter(__func__, place);
  if (live_bytes > bytes) fault("reads {} bytes for a copy of {}", live_bytes, bytes);
  check_aligned(source, bytes);
  CopyInFlight copy{local_offset(thread, destination), bytes, {}};
  if (live_bytes > 0) {
    check_previous_kernel_ended();
    check_allocated(source, live_bytes);
    std::memcpy(copy.data.data(), source, live_bytes);
  }
  SharedMemory& shared = thread.block->shared;
  shared.start_load(copy.offset, bytes, 0, shared.claimant(thread.call));
  thread.copies_in_flight.push_back(copy);
  ++thread.copies.started;
}

void model::async_copy_commit() { cluster().thread().copies.commit(); }

void model::untyped::async_copy_wait(unsigned pending) {
  Thread& thread = cluster().thread();
  land_copies(thread, thread.copies.covered_by_wait(pending));
}

void land_copies(Thread& thread, std::uint64_t count) {
  SharedMemory& shared = thread.block->shared;
  auto copy = thread.copies_in_flight.begin();
  for (; thread.copies.retired < count; ++thread.copies.retired, ++copy) {
    std::memcpy(shared.at(copy->offset, copy->bytes), copy->data.data(), copy->bytes);
    shared.finish_load(copy->offset, copy->bytes);
  }
  thread.copies_in_flight.erase(thread.copies_in_flight.begin(), copy);
}

}  // namespace jitgemm::emulator
