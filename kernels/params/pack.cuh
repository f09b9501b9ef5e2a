// The argument of the kernel that copies awkward operands into the workspace.
#pragma once

#include "params/view.cuh"

namespace jitgemm::kernels {

constexpr int kPackThreads = 256;
/// A block copies this many lines by this many chunks at a time.
constexpr int kPackLines = 32;
constexpr int kPackChunks = 32;

/// Copies a stack of matrices so that each row becomes a line that starts on a multiple of 16 bytes.
struct PackJob {
  View source;
  Span span;
  BatchShape batch;  ///< Without the axes along which the source repeats.
  void* destination;
  std::uint32_t lines, length;
  std::uint32_t pitch_chunks;  ///< Of the destination.
  std::uint32_t patches;       ///< In all the matrices. It is 0 if there is nothing to do.
  Divisor patches_per_matrix, patches_per_line;
};

struct PackParams {
  PackJob left, right, second_right;
};

}  // namespace jitgemm::kernels
