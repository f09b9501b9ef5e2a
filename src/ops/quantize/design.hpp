// A config applied to a problem: everything that is compiled into its kernels.
#pragma once

#include <vector>

#include "ops/hardware.hpp"
#include "ops/quantize/problem.hpp"

namespace jitgemm::ops::quantize {

/// Kernels read along their rows, so a column-major problem is transposed as a whole. Forms, cover, rows and
/// columns here are the kernel's. It has no padding, so that its bytes serve as a key.
struct Design {
  Design(const QuantizeProblem& problem, const Hardware& hardware, const Config& its_config);

  /// Null if it can be built.
  [[nodiscard]] const char* why_illegal() const;

  /// Whether tiles turn in shared memory, on their way to an output that is contiguous along the other axis.
  [[nodiscard]] bool turns_tiles() const { return out.layout == Layout::column_major; }
  /// The elements that a block holds in its registers.
  [[nodiscard]] int held_elements() const;
  /// Under Cover::row a tile is one whole row, however long.
  [[nodiscard]] int tile_rows() const {
    return cover == Cover::row ? 1 : held_elements() / kernels::kScaleBlock;
  }
  [[nodiscard]] int shared_bytes() const {
    return kernels::QuantizeShared::bytes(config.threads, turns_tiles());
  }

  Config config;
  Form in, out;
  DType scale;
  Cover cover;
  bool power_of_two;
  bool transposed;
  /// The blocks for which an SM must have registers. Unless it is told, the assembler aims at more, and gets
  /// there by holding back some loads until others have arrived.
  std::int16_t blocks_per_sm;
};
static_assert(std::has_unique_object_representations_v<Design>);

/// Every legal design. Among those that the cost model cannot tell apart, the earlier is preferred.
std::vector<Design> search_space(const QuantizeProblem& problem, const Hardware& hardware);

}  // namespace jitgemm::ops::quantize
