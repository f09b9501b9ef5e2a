// From real numbers to an 8-bit type and its scales.
#pragma once

#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// out = in * (1 / scale), rounded to the nearest and saturated. `in` is bf16, f16 or f32, and `out` is e4m3,
/// e5m2 or i8. Both are [..., rows, columns].
struct Quantize {
  Input in = {};
  Output out = {};
  /// With a block of {1, 128}, {128, 1} or {128, 128}, there is one factor for each block. Without, the shape
  /// of its values asks for one for each row, [..., rows, 1], for each column, [..., 1, columns], or for the
  /// whole tensor, [1].
  OutputScale scale = {};
};

/// Queues the work on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void quantize(const Quantize& operation, const Launch& launch = {}, const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const Quantize& operation, const Options& options = {});

}  // namespace jitgemm
