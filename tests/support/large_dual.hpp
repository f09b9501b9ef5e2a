// A dual product too large for ProductTrial, whose reference takes M x N x K steps.
#pragma once

#include <cstdint>
#include <vector>

#include "support/gemm_case.hpp"

namespace jitgemm::testing {

/// out = relu(gate) * up, of integers from -2 to 2. Every operand repeats along M and N with prime periods,
/// so a small table gives each element of the results exactly, and a misplaced tile still shows.
struct LargeDual {
  std::int64_t m, n, k;
  std::int64_t batch = 1;
  DType dtype = DType::bf16;
  bool up_is_row_major = false, up_is_one_column = false;
  /// The gate then has a bias, and the up a C.
  bool adds = false;
  bool stores_products = false, round_products = false;
  Options options = {};
  /// The rows of the first matrix to check. With none, all of every matrix is checked.
  std::vector<std::int64_t> sampled_rows = {};
};

::testing::AssertionResult is_exact(const LargeDual& spec);

}  // namespace jitgemm::testing
