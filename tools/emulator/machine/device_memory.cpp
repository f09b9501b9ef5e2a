#include "machine/device_memory.hpp"

#include <cstring>
#include <limits>
#include <new>

#include <fmt/core.h>

namespace jitgemm::emulator {
namespace {

constexpr std::align_val_t kAlignment{256};

/// Follows each allocation, so that a small overrun never lands in the next one.
constexpr std::size_t kGapBytes = 4096;

/// Poisoning touches every page, so a request that only overcommitting could grant would end the process.
constexpr std::size_t kLargestAllocation = std::size_t{16} << 30U;

}  // namespace

std::uintptr_t DeviceMemory::allocate(std::size_t bytes, int device, std::uintptr_t context) {
  void* memory =
      bytes > kLargestAllocation ? nullptr : operator new(bytes + kGapBytes, kAlignment, std::nothrow);
  if (memory == nullptr) return 0;
  std::memset(memory, kPoison, bytes);
  const auto start = reinterpret_cast<std::uintptr_t>(memory);
  allocations_[start] = {start, bytes, device, context};
  return start;
}

bool DeviceMemory::release(std::uintptr_t start) {
  if (allocations_.erase(start) == 0) return false;
  last_found_ = nullptr;
  operator delete(reinterpret_cast<void*>(start), kAlignment);  // NOLINT(performance-no-int-to-ptr)
  return true;
}

void DeviceMemory::release_all_of(std::uintptr_t context) {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    const Allocation allocation = next++->second;
    if (allocation.context == context) release(allocation.start);
  }
}

const Allocation* DeviceMemory::find(std::uintptr_t address, std::size_t bytes) {
  if (last_found_ != nullptr && last_found_->holds(address, bytes)) return last_found_;
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin() || !(--after)->second.holds(address, bytes))
    return host_ ? &*host_ : nullptr;
  last_found_ = &after->second;
  return last_found_;
}

std::string DeviceMemory::locate(std::uintptr_t address, std::size_t bytes) const {
  std::string nearest = "and nothing is allocated";
  std::uintptr_t least = std::numeric_limits<std::uintptr_t>::max();
  for (const auto& [start, allocation] : allocations_) {
    const bool before = address < start;
    const std::uintptr_t distance = before ? start - address : address + bytes - (start + allocation.bytes);
    if (distance >= least) continue;
    least = distance;
    nearest = fmt::format("reaching {} bytes {} of the allocation of {} bytes at {:#x}", distance,
                          before ? "before the start" : "past the end", allocation.bytes, start);
  }
  return fmt::format("{} bytes at {:#x}, {}", bytes, address, nearest);
}

}  // namespace jitgemm::emulator
