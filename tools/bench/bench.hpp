// Checks and times rows on one GPU.
#pragma once

#include <optional>

#include "bench/arena.hpp"
#include "bench/cublaslt.hpp"
#include "bench/gpu.hpp"
#include "bench/row.hpp"

namespace jitgemm::bench {

inline constexpr Effort kFullEffort = {1000, 7};
inline constexpr Effort kQuickEffort = {1000, 3};

struct Method {
  std::size_t rotation_bytes = Arena::kRotationBytes;
  /// For the contest between the first plan and cuBLASLt.
  std::optional<Effort> headline = kFullEffort;
  /// For the contest between a row's plans.
  std::optional<Effort> candidates = {};
  /// For picking the best of cuBLASLt's suggestions.
  Effort selection = {400, 3};
};

class Bench {
 public:
  /// `peer` may be null.
  Bench(const Gpu& gpu, const CublasLt* peer, const Method& method)
      : gpu_(gpu), peer_(peer), method_(method), arena_(gpu), workspace_(gpu) {}

  /// Fills in the row's figures, or its failure.
  void measure(Row& row);

 private:
  void run_contests(Row& row);

  const Gpu& gpu_;
  const CublasLt* peer_;
  Method method_;
  Arena arena_;
  Buffer workspace_;
};

/// Whether this is the GPU on which the times in problem files were recorded.
[[nodiscard]] bool is_h100_sxm(const std::string& name, const Target& target);

}  // namespace jitgemm::bench
