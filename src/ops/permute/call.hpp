// The arguments of a permute_weights() call, checked, and the problem that they pose.
#pragma once

#include <jitgemm/permute_weights.hpp>

#include "ops/single_kernel.hpp"
#include "params/permute.cuh"

namespace jitgemm::ops::permute {

/// A value with no padding and no pointer, so that its bytes serve as a key. No size is compiled in.
struct PermuteProblem {
  std::int32_t experts = 1, n = 0, k = 0;
  LaunchChoices launch = {};
  DType dtype = DType::bf16;
  WeightOrder order = PermuteWeights{}.order;
  bool inverse = false;
  bool aligned = true;  ///< The plain weights have contiguous rows that start on multiples of 16 bytes.

  /// Every problem passes through it before it is planned.
  void check() const;

  [[nodiscard]] bool is_empty() const { return experts == 0 || n == 0 || k == 0; }
  [[nodiscard]] int rows_together() const { return order == WeightOrder::permuted_16 ? 16 : 32; }
  [[nodiscard]] std::int64_t chunks_per_row() const;
  [[nodiscard]] std::int64_t patches_per_row() const;
  [[nodiscard]] std::int64_t patches_per_matrix() const {
    return n / kernels::kPermutedPatchRows * patches_per_row();
  }

  [[nodiscard]] std::string family() const;
  [[nodiscard]] std::string to_json() const;
  /// in and out.
  [[nodiscard]] std::vector<Operand> operands() const;

  void take_options_from(const PermuteProblem& other) { launch = other.launch; }
  bool operator==(const PermuteProblem&) const = default;
};

struct Call {
  PermuteProblem problem;
  kernels::View plain, permuted;
};

/// Refuses arguments that break a rule. It allocates nothing.
Call analyze(const PermuteWeights& operation, const Options& options);

}  // namespace jitgemm::ops::permute
