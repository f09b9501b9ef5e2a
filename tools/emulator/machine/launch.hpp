// What the driver asks of the machine.
#pragma once

#include <cstdint>
#include <string_view>

#include "machine/device_memory.hpp"
#include "model.cuh"

namespace jitgemm::emulator {

struct Launch {
  std::string_view name;
  const model::Entry* entry;
  unsigned blocks, threads, cluster_size, shared_bytes;
  bool overlaps_previous;  ///< It may start before the kernel ahead of it has ended.
  int device;
  std::uint64_t seed;
};

/// Runs the grid's clusters one after another, in a seeded order. Throws a Fault that holds the whole report.
/// Only one may run at a time.
void run(const Launch& launch, const void* parameters, DeviceMemory& memory);

}  // namespace jitgemm::emulator
