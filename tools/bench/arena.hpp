// Operands filled with normal random values, in enough copies that no call finds its own in the L2 cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include <jitgemm/problem.hpp>

#include "bench/gpu.hpp"

namespace jitgemm::bench {

/// What an input holds, known without reading the device: a pool of values, repeated from a starting point.
struct Contents {
  std::span<const float> pool;
  std::size_t start = 0;

  [[nodiscard]] double operator[](std::int64_t element) const {
    return pool[(start + static_cast<std::size_t>(element)) % pool.size()];
  }
};

/// One pointer for each of a problem's operands.
using Pointers = std::vector<void*>;

struct Rotation {
  std::vector<Pointers> sets;
  /// Of each operand of the first set. An output has none.
  std::vector<Contents> contents;
};

/// Device memory that one problem after another uses.
class Arena {
 public:
  /// Three times an H100's L2 cache.
  static constexpr std::size_t kRotationBytes = 150'000'000;

  explicit Arena(const Gpu& gpu) : gpu_(gpu), memory_(gpu) {}

  /// Sets that total over `total_bytes`, but at most 1024. They stay valid until the next call.
  Rotation fill(const std::vector<Operand>& operands, std::size_t total_bytes = kRotationBytes);

 private:
  struct Pool {
    Pool(const Gpu& gpu, DType dtype);

    std::vector<float> values;
    Buffer memory;
  };

  const Pool& pool(DType dtype);

  const Gpu& gpu_;
  Buffer memory_;
  std::map<DType, Pool> pools_;
};

}  // namespace jitgemm::bench
