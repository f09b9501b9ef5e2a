// A product too large for GemmTrial, whose reference takes M x N x K steps.
#pragma once

#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include <jitgemm/gemm.hpp>

#include "support/device.hpp"

namespace jitgemm::testing {

/// Packed A [M, K] and B [N, K] of small integers, with NaN after each. The rows of each repeat with a prime
/// period, so a small table gives every element of the result exactly, and a misplaced tile still shows.
class LargeGemm {
 public:
  struct Shape {
    std::int64_t m, n, k;
    std::int64_t batch = 1;
    DType dtype = DType::bf16, out = DType::bf16;
  };

  explicit LargeGemm(const Shape& shape);

  /// Fills the output with NaN, and multiplies. An unbatched product may take only its first `rows`.
  void run(Options options = {}, std::int64_t rows = 0);

  /// Checks those rows of the latest result, counted through the whole batch, and the memory around it.
  [[nodiscard]] ::testing::AssertionResult verify(const std::vector<std::int64_t>& rows) const;
  /// Checks all of them.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  [[nodiscard]] ::testing::AssertionResult verify_rows(std::int64_t first, std::int64_t count) const;
  [[nodiscard]] ::testing::AssertionResult failure() const;

  Shape shape_;
  DeviceBuffer a_, b_, out_;
  /// For each distinct row of A, the bytes of its products with the rows of B, over N and one more period.
  std::vector<std::vector<std::byte>> expected_;
  Gemm operation_;
  Options options_;
};

}  // namespace jitgemm::testing
