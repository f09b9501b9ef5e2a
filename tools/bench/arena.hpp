// Operands filled with normal random values, in enough copies that no call finds its own in the L2 cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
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

/// One of a problem's operands, and how it is filled. By default an input is normal: real types have a
/// deviation of 1, and quantised ones reach their largest value at four deviations.
struct Data {
  Operand operand;
  /// Makes it positive factors that bring values of this type back to a deviation of about 1.
  std::optional<DType> scales = {};
  /// Makes it these integers. If they would fill it several times, the sets take turns with each filling.
  std::vector<std::int32_t> indices = {};
  /// Puts it right after that earlier input, so that the two are also one array. Both are filled alike.
  std::optional<std::size_t> follows = {};
  /// Multiplies its values by 2 to this power.
  int exponent = 0;
  /// Gives all the sets one copy, for an input of which each call reads another part.
  bool is_shared = false;
  /// Makes it these bytes, over and over, for an input that mixes types. It has no Contents.
  std::vector<std::byte> pattern = {};
};

/// One pointer for each of a problem's operands.
using Pointers = std::vector<void*>;

struct Rotation {
  std::vector<Pointers> sets;
  /// Of each operand of the first set. Outputs and indices have none.
  std::vector<Contents> contents;
};

/// Device memory that one problem after another uses.
class Arena {
 public:
  /// Three times an H100's L2 cache.
  static constexpr std::size_t kRotationBytes = 150'000'000;

  explicit Arena(const Gpu& gpu) : gpu_(gpu), memory_(gpu) {}

  /// That many sets of operands. They stay valid until the next call.
  Rotation fill(const std::vector<Data>& operands, std::size_t sets = 1);

 private:
  struct Pool {
    Pool(const Gpu& gpu, DType dtype, std::optional<DType> scales, int exponent);

    std::vector<float> values;
    Buffer memory;
  };

  /// Repeats a pool over a region. Each `number` starts at its own place in the pool.
  Contents pour(const Data& data, std::size_t number, CUdeviceptr region, std::size_t region_bytes);

  void repeat(std::span<const std::byte> pattern, CUdeviceptr start, std::size_t bytes) const;

  const Gpu& gpu_;
  Buffer memory_;
  std::map<std::tuple<DType, std::optional<DType>, int>, Pool> pools_;
};

/// How many sets make calls that each touch `call_bytes` total over `total_bytes`, but at most 1024.
[[nodiscard]] std::size_t sets_for(double call_bytes, std::size_t total_bytes);

}  // namespace jitgemm::bench
