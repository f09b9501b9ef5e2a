// Times calls as CUDA graphs, so that the host's share of a launch stays out of the figure.
#pragma once

#include <functional>
#include <vector>

#include "bench/arena.hpp"
#include "bench/gpu.hpp"

namespace jitgemm::bench {

/// Queues one product on the GPU's stream.
using Call = std::function<void(const Pointers&)>;

struct Effort {
  /// The least length of a run of back-to-back calls.
  double run_microseconds;
  int repeats;
};

/// Each contender's median time for one call, in microseconds. The contenders take turns, and each run is
/// followed by a pause as long as itself, so that all meet the same clocks and temperature. Each must have
/// been called before, so that its kernels are loaded.
[[nodiscard]] std::vector<double> time_in_turns(const Gpu& gpu, const std::vector<Call>& contenders,
                                                const Rotation& rotation, Effort effort);

[[nodiscard]] double median(std::vector<double> values);

}  // namespace jitgemm::bench
