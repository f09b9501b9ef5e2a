#include "ops/quantize/cost.hpp"

#include <algorithm>
#include <cmath>

#include "base/math.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::quantize {
namespace {

using kernels::kScaleBlock;

/// Every block of the second pass reads all the parts of its columns, so more would cost more than they save.
constexpr std::int64_t kMaxColumnParts = 64;

constexpr double kLaunchMicroseconds = 1.4;
/// From a block's first load to its last store, while memory is busy, and what each load of a thread adds.
constexpr double kRoundTripMicroseconds = 0.9, kLoadMicroseconds = 0.05;
/// The GPU hands out blocks one at a time, so tiny ones cannot keep it full.
constexpr double kDispatchMicroseconds = 0.0006;
/// The most that one SM moves to and from L2.
constexpr double kSmBytesPerClock = 32;
/// Memory loses some of its rate to turning between reads and writes.
constexpr double kMixedEfficiency = 0.9;

/// Blocks spread over all the SMs before any gets a second, so only their number can keep SMs free.
std::int64_t max_blocks(const QuantizeProblem& problem, const Hardware& hardware) {
  return problem.max_sms > 0 && problem.max_sms < hardware.sms ? problem.max_sms : kMaxSize;
}

std::int64_t resident_blocks(const Hardware& hardware, const Design& design) {
  return std::int64_t{hardware.sms} * design.blocks_per_sm;
}

}  // namespace

std::optional<Workload> share_out(const QuantizeProblem& problem, const Hardware& hardware,
                                  const Design& design) {
  Workload work{};
  work.rows = design.transposed ? problem.n : problem.m;
  work.columns = design.transposed ? problem.m : problem.n;
  const std::int64_t row_tiles = ceil_div(work.rows, design.tile_rows());
  work.tiles_per_row = design.cover == Cover::row ? 1 : ceil_div(work.columns, kScaleBlock);
  work.tiles_per_matrix = row_tiles * work.tiles_per_row;
  work.tiles = work.tiles_per_matrix * problem.batch;
  if (work.tiles > kMaxSize) return std::nullopt;
  work.max_blocks = max_blocks(problem, hardware);
  work.resident_blocks = std::min(resident_blocks(hardware, design), work.max_blocks);

  // The first pass is one wave of blocks, each of which gets about as many tiles as the others.
  if (design.cover == Cover::tensor) {
    const std::int64_t most = std::min<std::int64_t>(work.resident_blocks, kernels::kMaxTensorParts);
    work.spans = 1;
    work.parts_per_span = ceil_div(work.tiles, ceil_div(work.tiles, most));
  } else if (design.cover == Cover::column) {
    const std::int64_t most = std::clamp<std::int64_t>(
        work.resident_blocks / (problem.batch * work.tiles_per_row), 1, kMaxColumnParts);
    work.spans = problem.batch;
    work.parts_per_span = work.tiles_per_row * ceil_div(row_tiles, ceil_div(row_tiles, most));
  }
  return work;
}

std::size_t measurement_bytes(const Design& design, std::int64_t parts) {
  return parts * (design.cover == Cover::column ? kScaleBlock : 1) * sizeof(float);
}

std::size_t measurement_bound(const QuantizeProblem& largest, const Hardware& hardware,
                              const Design& design) {
  if (design.cover == Cover::tensor) return measurement_bytes(design, kernels::kMaxTensorParts);
  if (design.cover != Cover::column) return 0;
  const std::int64_t strips =
      largest.batch * ceil_div(std::int64_t{design.transposed ? largest.m : largest.n}, kScaleBlock);
  return measurement_bytes(design, std::max(strips, resident_blocks(hardware, design)));
}

Estimate estimate(const QuantizeProblem& problem, const Hardware& hardware, const Design& design,
                  const Workload& work) {
  const auto real = [](auto count) { return static_cast<double>(count); };
  const double passes = work.spans > 0 ? 2 : 1;
  const double element_bytes = real(size_of(design.in.dtype));
  // What a block cannot hold of its row, it reads twice.
  const std::int64_t excess =
      design.cover == Cover::row ? std::max<std::int64_t>(work.columns - design.held_elements(), 0) : 0;
  const double trips = passes + 2 * real(ceil_div(excess, design.held_elements()));
  const double bytes = real(problem.batch * work.rows) *
                       ((passes * real(work.columns) + real(excess)) * element_bytes + real(work.columns));

  Estimate time{};
  time.memory = bytes / (kMixedEfficiency * hardware.memory_bytes_per_us);
  const double waves = std::max(real(work.tiles) / real(work.resident_blocks), 1.0);
  time.latency = waves * trips * (kRoundTripMicroseconds + design.config.loads * kLoadMicroseconds) +
                 real(work.tiles) * kDispatchMicroseconds;
  time.tail = bytes / real(work.tiles) / (kSmBytesPerClock * hardware.clock_mhz) +
              trips * design.config.loads * kLoadMicroseconds;
  time.launch = passes * kLaunchMicroseconds;
  time.total = std::hypot(time.memory, time.latency) + time.tail + time.launch;
  return time;
}

}  // namespace jitgemm::ops::quantize
