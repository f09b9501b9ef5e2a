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
  /// If its rows are gathered, how many there are to gather from.
  std::int64_t gathered_rows = 0;
  bool packed = false;  ///< Whether a copy in the workspace stands between the two.
  /// Whether a portable kernel stores its chunks itself, for want of an asynchronous copy that can take them.
  bool stored_by_threads = false;
  int slab_bytes = 0;          ///< Of right, those of both products.
  int sharing_blocks = 1;      ///< That load each tile together.
  bool stops_at_edge = false;  ///< kernels::stops_at_edge() explains it.
  Form scales;                 ///< Block scales, or absent.
  int scale_run = 0;           ///< kernels::BlockScales explains it.

  /// Whether it is beyond the copy engine.
  [[nodiscard]] bool needs_threads() const { return gathered_rows > 0 || form.layout == Layout::permuted; }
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
  /// The rows of one operand that the copy engine loads into a tile, given all its rows. Even one that cannot
  /// stop at its edge gets a lower box if it is lower than its tile.
  [[nodiscard]] int loaded_rows(const Side& side, std::int64_t operand_rows) const;
  /// A form of the formula in the kernel's coordinates, if it lies over the output.
  [[nodiscard]] Form over_output(const Form& form) const;

  [[nodiscard]] bool is_hopper() const { return config.engine == Engine::wgmma; }
  [[nodiscard]] bool stores_with_tma() const {
    return is_hopper() && out.aligned && staging_buffers > 0 && !adds;
  }
  [[nodiscard]] bool loads_by_threads() const { return left.needs_threads() || right.needs_threads(); }
  /// kernels/mainloop/wgmma_loop.cuh explains it.
  [[nodiscard]] bool turns_left() const {
    return is_hopper() && element_bytes == 4 && left.form.layout == Layout::column_major;
  }
  [[nodiscard]] bool packs_any() const { return left.packed || right.packed || second_right.packed; }
  [[nodiscard]] bool packs_weights() const {
    return (config.swapped ? left : right).packed || second_right.packed;
  }
  /// Whether it is known before the previous kernel has ended which weights a block wants, and where they
  /// are.
  [[nodiscard]] bool can_load_weights_early(const GemmProblem& problem) const {
    return !problem.is_grouped && !problem.routing.picks_experts && !loads_by_threads() && !packs_weights();
  }
  [[nodiscard]] int tile_depth() const;
  /// The output's columns in a tile, which holds those of each product.
  [[nodiscard]] int out_columns() const { return config.tile_columns / products; }
  [[nodiscard]] int wgmma_columns() const { return piece_columns > 0 ? piece_columns : config.tile_columns; }
  /// How many consecutive rows a thread holds. kernels::Fragment explains it.
  [[nodiscard]] int row_run() const;
  /// The sums that each thread holds.
  [[nodiscard]] int thread_sums() const;

  Config config;
  int products;
  Side left, right;
  Side second_right;  ///< Of a dual GEMM. The kernel reads it in the same form as right.
  /// Whether the kernel's rows or columns fall into groups, so that a tile may start at any.
  bool groups_rows, groups_columns;
  bool adds;  ///< To the output.
  Form out;
  int element_bytes, out_bytes;
  /// Whether packing turns each fp32 into two tf32 parts, which doubles the kernel's depth.
  bool splits_inputs;
  bool loads_through_registers;  ///< Whether a portable kernel must, for want of cp.async or of alignment.
  /// sm_100 has no mma.sync for fp8, so its assembler keeps each operand as f16 too.
  bool assembler_widens;
  int warps_per_tile;
  int fragment_rows, fragment_columns;  ///< Of one warp.
  int threads;
  /// kernels/mainloop/wgmma_loop.cuh explains pieces. They have no columns if nothing is promoted.
  int piece_columns = 0, pieces_in_flight = 1;
  int operand_registers = 0;  ///< For the values that the epilogue's loads have in flight.
  int stage_bytes, slab_scale_bytes;
  int staging_buffers;  ///< For each warp.
  /// Whether strips stay in those buffers until the next tile's main loop writes them.
  bool defers_stores = false;
  int held_strips = 0;  ///< kernels/epilogue/holding_store.cuh explains them.
  int shared_bytes;
};

/// The legal designs that are worth considering for a family.
std::vector<Design> search_space(const GemmProblem& problem, const Hardware& hardware);

/// If there are none, the rule that the plainest config breaks.
const char* why_nothing_fits(const GemmProblem& problem, const Hardware& hardware);

}  // namespace jitgemm::ops::gemm
