// The cost model: how a design would go about a problem, and how long that would take.
#pragma once

#include <optional>

#include "ops/gemm/calibration.hpp"
#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// What the run-time sizes decide. kernels::Schedule explains the terms. Where tokens are grouped, the
/// tiles are those of groups of the expected size, and bands run along the tokens.
struct Workload {
  std::int64_t row_tiles, column_tiles, tiles;
  std::int64_t depth_blocks;
  std::int64_t workers, band_height;
  std::int64_t shared_tiles = 0, blocks_per_worker = 1;
  std::int64_t rounds = 1, fan_in = 2;  ///< Of adding up a shared tile's pieces.
};

/// In microseconds. The first three overlap; the rest are what they add to that.
struct Estimate {
  double arithmetic = 0;  ///< The busiest SM's tensor or fp32 cores.
  double loading = 0;     ///< From L2 into that SM.
  double memory = 0;      ///< To and from device memory.
  double epilogue = 0, reduction = 0, packing = 0, launch = 0;
  double total = 0;
};

struct Prediction {
  Workload workload;
  Estimate estimate;
};

/// The fastest way for the design to share out the problem. There is none if it would need more tiles than
/// can be numbered, or more clusters than can run at once.
std::optional<Prediction> predict(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                                  const Calibration& calibration = kCalibration);

/// The most workers that run at once.
std::int64_t max_workers(const GemmProblem& problem, const Hardware& hardware, const Design& design);

}  // namespace jitgemm::ops::gemm
