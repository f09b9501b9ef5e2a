// Sampled elements of a product, computed in fp64.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "bench/arena.hpp"
#include "bench/gpu.hpp"
#include "bench/product.hpp"
#include "bench/timing.hpp"

namespace jitgemm::bench {

/// The sample that is furthest from its reference.
struct Deviation {
  /// The error as a multiple of its bound, so a sound result has at most 1. It is infinite for a NaN.
  double ratio = 0;
  /// Which element it is, what it holds and what it should.
  std::string description;

  [[nodiscard]] bool is_within_bound() const { return ratio <= 1; }
};

class Reference {
 public:
  /// Samples the corners, the edges and the inside of an output that is not empty.
  Reference(const Product& product, const Rotation& rotation);

  /// Fills the first set's output with NaN, runs `call` on that set and compares.
  [[nodiscard]] Deviation check(const Gpu& gpu, const Call& call) const;

 private:
  struct Sample {
    std::int64_t matrix, row, column;
    double value, bound;
  };

  Operand output_;
  Pointers pointers_;
  std::vector<Sample> samples_;
};

}  // namespace jitgemm::bench
