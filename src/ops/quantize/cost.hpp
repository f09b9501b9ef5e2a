// How a design shares out a problem, and how long that should take.
#pragma once

#include <optional>

#include "ops/hardware.hpp"
#include "ops/quantize/design.hpp"

namespace jitgemm::ops::quantize {

/// Rows and columns are the kernel's.
struct Workload {
  std::int64_t rows, columns;
  std::int64_t tiles_per_row, tiles_per_matrix, tiles;
  std::int64_t max_blocks;       ///< In a grid. If there are more tiles, each block takes several.
  std::int64_t resident_blocks;  ///< As many as can run at once.
  /// Of the first pass, as in kernels::Measurement. Without one, there are no spans.
  std::int64_t spans = 0, parts_per_span = 1;

  [[nodiscard]] std::int64_t parts() const { return spans * parts_per_span; }
};

/// Nothing if there are more tiles than a launch can take. The problem is not empty.
std::optional<Workload> share_out(const QuantizeProblem& problem, const Hardware& hardware,
                                  const Design& design);

/// The workspace that the first pass fills.
std::size_t measurement_bytes(const Design& design, std::int64_t parts);

/// A bound on it for every problem of the family that is no larger.
std::size_t measurement_bound(const QuantizeProblem& largest, const Hardware& hardware, const Design& design);

/// In microseconds.
struct Estimate {
  double memory, latency, tail, launch, total;
};

Estimate estimate(const QuantizeProblem& problem, const Hardware& hardware, const Design& design,
                  const Workload& work);

}  // namespace jitgemm::ops::quantize
