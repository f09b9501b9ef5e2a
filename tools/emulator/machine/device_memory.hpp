// Device memory: host memory, with a record of what is allocated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace jitgemm::emulator {

/// Fills memory that nobody has written. Whole elements of it are NaN in every floating-point type.
inline constexpr int kPoison = 0xFF;

struct Allocation {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;
  int device = 0;
  std::uintptr_t context = 0;  ///< The handle of its owner, or 0 if it came from a pool.

  [[nodiscard]] bool holds(std::uintptr_t address, std::size_t count) const {
    return address - start < bytes && count <= bytes - (address - start);
  }
};

class DeviceMemory {
 public:
  /// The address of poisoned memory, or 0 if there is not enough.
  std::uintptr_t allocate(std::size_t bytes, int device, std::uintptr_t context);
  /// False if no allocation starts there.
  bool release(std::uintptr_t start);
  void release_all_of(std::uintptr_t context);

  [[nodiscard]] std::size_t allocated_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [start, allocation] : allocations_) bytes += allocation.bytes;
    return bytes;
  }

  /// The allocation that holds the whole range, or null.
  const Allocation* find(std::uintptr_t address, std::size_t bytes);

  /// Says where a range that find() rejects lies, relative to the nearest allocation.
  [[nodiscard]] std::string locate(std::uintptr_t address, std::size_t bytes) const;

  /// Makes find() take whatever is not allocated as memory of the first device, with no bounds.
  void admit_host_memory() { host_ = Allocation{.bytes = ~std::size_t{0}}; }

 private:
  std::map<std::uintptr_t, Allocation> allocations_;
  std::optional<Allocation> host_;
  const Allocation* last_found_ = nullptr;
};

}  // namespace jitgemm::emulator
