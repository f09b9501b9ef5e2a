// A config applied to a family: everything that is known of a kernel before the run-time sizes are.
#pragma once

#include <vector>

#include "ops/gemm/config.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/hardware.hpp"

namespace jitgemm::ops::gemm {

/// Left or right, as a matrix of [its rows, depth].
struct Side {
  Form source;  ///< As the caller has it.
  Form form;    ///< As the GEMM kernel reads it.
  bool packed;  ///< Whether a copy in the workspace stands between the two.
  int slab_bytes;
  int sharing_blocks;  ///< That load each tile together.
};

/// A problem's sizes in the kernel's coordinates.
struct Extents {
  std::int64_t rows, columns, depth, batch;
  std::int64_t left_matrices, right_matrices;
};

struct Design {
  /// Leaves a config without a number of stages as many as fit. The result may be illegal.
  Design(const GemmProblem& problem, const Hardware& hardware, const Config& chosen);

  /// The one place that says which combinations can be built. Returns the broken rule, or null.
  [[nodiscard]] const char* why_illegal(const GemmProblem& problem, const Hardware& hardware) const;

  [[nodiscard]] Extents extents_of(const GemmProblem& problem) const;
  /// The rows of a tile that the copy engine loads, given the operand's. Rows past the end would cost it more
  /// than real ones, and only ever reach results that are dropped, so an operand lower than its tile gets a
  /// lower box.
  [[nodiscard]] int loaded_rows(const Side& side, std::int64_t operand_rows) const;
  /// A form of the formula in the kernel's coordinates, if it lies over the output.
  [[nodiscard]] Form over_output(const Form& form) const;

  [[nodiscard]] bool is_hopper() const { return config.engine == Engine::wgmma; }
  [[nodiscard]] bool stores_with_tma() const { return is_hopper() && out.aligned && staging_buffers > 0; }
  [[nodiscard]] int tile_depth() const;
  /// How many consecutive rows a thread holds. kernels::Fragment explains it.
  [[nodiscard]] int row_run() const;
  /// The sums that each thread holds.
  [[nodiscard]] int thread_sums() const;

  Config config;
  Side left, right;
  Form out;
  int element_bytes, out_bytes;
  /// Whether packing turns each fp32 into two tf32 parts, which doubles the kernel's depth.
  bool splits_inputs;
  int warps_per_tile;
  int fragment_rows, fragment_columns;  ///< Of one warp.
  int threads;
  int stage_bytes;
  int staging_buffers;  ///< For each warp.
  int shared_bytes;
};

/// The legal designs that are worth considering for a family.
std::vector<Design> search_space(const GemmProblem& problem, const Hardware& hardware);

}  // namespace jitgemm::ops::gemm
