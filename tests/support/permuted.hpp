// Composable Kernel's order of weights, written the long way so that it owes nothing to the kernels.
#pragma once

#include <vector>

#include <jitgemm/fused_moe.hpp>

namespace jitgemm::testing {

/// `plain` is a stack of row-major matrices with rows of `depth` elements.
inline std::vector<double> permuted(const std::vector<double>& plain, std::int64_t depth, DType dtype,
                                    WeightOrder order) {
  if (order == WeightOrder::plain) return plain;
  const std::int64_t nw = order == WeightOrder::permuted_16 ? 16 : 32;
  const auto kv = static_cast<std::int64_t>(16 / size_of(dtype));
  // A wave of 64 lanes loads nw rows by kw chunks. Where kw does not divide the depth, the library continues
  // the same pattern.
  const std::int64_t kw = depth % (64 / nw * kv) == 0 ? 64 / nw : 1;
  std::vector<double> stored(plain.size());
  for (std::int64_t i = 0; i < std::ssize(plain); ++i) {
    const std::int64_t n = i / depth;
    const std::int64_t k = i % depth;
    stored[(((n / nw * (depth / (kw * kv)) + k / (kw * kv)) * kw + k / kv % kw) * nw + n % nw) * kv +
           k % kv] = plain[i];
  }
  return stored;
}

}  // namespace jitgemm::testing
