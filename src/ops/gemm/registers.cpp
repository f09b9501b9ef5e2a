#include "ops/gemm/registers.hpp"

#include <algorithm>

#include "base/math.hpp"
#include "ops/gemm/formula.hpp"
#include "ops/gemm/sequence.hpp"
#include "ops/views.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kFragmentRows, kernels::kWarpThreads;

/// Of a thread that multiplies.
int thread_registers(const Design& design) {
  const int consumers = design.config.row_parts * design.config.teams;
  if (design.is_hopper() && consumers > 1) {
    return kernels::consumer_registers(
        consumers, kernels::producer_registers(consumers, design.loads_by_threads(), design.element_bytes));
  }
  return std::min(kernels::kRegistersPerSm / std::max(design.threads, 1) / design.config.blocks_per_sm, 255);
}

/// kernels/mainloop/wgmma_loop.cuh explains promotion. It changes the rounding, so it depends on the engine
/// and the problem alone.
bool promotes(const Design& design, const GemmProblem& problem) {
  if (problem.has_block_scales() || (is_fp8(problem.a.dtype) && !problem.fast_accumulation)) return true;
  return design.is_hopper() ? design.splits_inputs : problem.is_dual() || problem.out_scale.present();
}

/// For the chunks that a sequence has loaded and not yet stored.
int chunk_registers(const Design& design, const GemmProblem& problem) {
  constexpr int kRegisterBytes = 4;
  if (masks_of(problem.routing.sequence).empty()) return 0;
  const auto held_bytes = [](const Side& side) { return side.stored_by_threads ? side.slab_bytes : 0; };
  return (held_bytes(design.left) + held_bytes(design.right)) /
         (design.warps_per_tile * kWarpThreads * kRegisterBytes);
}

/// For a stage's left, where that goes through registers.
int turning_registers(const Design& design) {
  constexpr int kPerRow = kernels::kLineBytes / 4 / kWarpThreads;
  return design.turns_left() ? design.config.slabs * design.fragment_rows * kPerRow : 0;
}

/// Portable threads that load and multiply also hold their gathered rows, their expert and its operands.
int routing_registers(const Design& design, const GemmProblem& problem) {
  const bool is_routed = problem.routing.has_table || problem.routing.picks_experts;
  return is_routed && !design.is_hopper() ? 16 : 0;
}

/// The assembler widens the operands of several pieces ahead, which makes a wide fragment spill.
int widening_registers(const Design& design) {
  constexpr int kWidestThatFits = 32, kRegisters = 88;
  return design.assembler_widens && design.fragment_columns > kWidestThatFits ? kRegisters : 0;
}

/// What is left in the main loop beside the totals, the pieces and their scales.
int spare_registers(const Design& design, const GemmProblem& problem, int piece_columns,
                    int pieces_in_flight) {
  const int piece_rows = design.is_hopper() ? kFragmentRows : design.fragment_rows;
  const int run = design.right.scale_run;
  // Hopper reads a whole stage's at once.
  const int scaled_columns =
      design.is_hopper() ? design.config.slabs * design.fragment_columns : piece_columns;
  const int scales = run == 0 ? 0 : scaled_columns / std::max(run, 4);
  // Addresses and counters, and without wgmma also two steps' worth of operands.
  const int portable = 72 + (piece_rows + piece_columns) / 2 + (design.config.shares_tiles ? 24 : 0) +
                       (design.loads_through_registers ? 24 : 0) + widening_registers(design);
  const int working = design.is_hopper() ? (design.loads_by_threads() ? 24 : 32) : portable;
  return thread_registers(design) - design.thread_sums() -
         pieces_in_flight * piece_rows * piece_columns / kWarpThreads - scales - working -
         chunk_registers(design, problem) - routing_registers(design, problem);
}

/// Wide pieces read left less often, and that is worth more than having two in flight.
void choose_pieces(Design& design, const GemmProblem& problem) {
  const Config& config = design.config;
  const int narrowest = design.is_hopper() ? 64 : 16;
  int columns = design.is_hopper() ? design.fragment_columns : std::min(design.fragment_columns, 64);
  while (spare_registers(design, problem, columns, 1) < 0 && columns % 32 == 0 && columns / 2 >= narrowest)
    columns /= 2;
  if (columns == 0) return;  // Another rule refuses such a tile.
  const int pieces = (design.splits_inputs ? 1 : config.slabs) * design.fragment_rows / kFragmentRows *
                     (design.fragment_columns / columns);
  design.piece_columns = columns;
  design.pieces_in_flight =
      design.is_hopper() && pieces > 1 && spare_registers(design, problem, columns, 2) >= 0 ? 2 : 1;
}

/// What the formula's operands hold all through the epilogue: addresses, scalars and values for each row.
int standing_registers(const Design& design, const GemmProblem& problem) {
  int registers = 0;
  for (const FormulaOperand& operand : formula_operands(problem)) {
    const Layout layout = design.over_output(operand.form).layout;
    const int cell_rows = design.fragment_rows / 8;
    registers += layout == Layout::absent       ? 1
                 : layout == Layout::per_row    ? cell_rows
                 : layout == Layout::per_column ? 4
                                                : 3 * cell_rows;
  }
  return registers;
}

/// What the sums may take, leaving the rest to addresses and to the epilogue.
int max_thread_sums(const Design& design, const GemmProblem& problem) {
  const int registers =
      thread_registers(design) - chunk_registers(design, problem) - turning_registers(design);
  const int standing = standing_registers(design, problem);
  const int copies = problem.math == Math::tf32x3 ? 2 : 1;  // Promotion keeps a stage's sums apart.
  if (!design.is_hopper()) return (registers - 64 - std::max(standing - 8, 0)) * 2 / 3 / copies + 1;

  const bool is_plain = !design.config.shares_tiles && problem.batch == 1 && !problem.is_grouped &&
                        design.stores_with_tma() && copies == 1 && !design.turns_left();
  const int most = (registers - (standing > 1 ? 48 + standing : is_plain ? 24 : 40)) / copies;
  // A formula is inlined for each result, so this keeps the compile of a long one to about a second.
  constexpr int kMostResults = 128;
  const bool is_long =
      problem.activation != Activation::none || problem.custom_text || problem.out_scale.present();
  return is_long ? std::min(most, kMostResults * design.products) : most;
}

/// A warp that quantises holds a whole block of each product, so no design leaves many more registers than
/// this one.
bool is_leanest_that_quantises(const Design& design, const GemmProblem& problem) {
  constexpr int kAmpleRegisters = 232;
  return problem.out_scale.present() && !design.config.shares_tiles &&
         thread_registers(design) >= kAmpleRegisters &&
         design.thread_sums() == design.products * kFragmentRows * kernels::kScaleBlock / kWarpThreads;
}

/// The assembler wants a wgmma's sums, and 26 registers beside them, within those that a thread starts with.
bool can_assemble_wgmma(const Design& design) {
  constexpr int kReserved = 26;
  return design.wgmma_columns() / 2 + kReserved <= kernels::kRegistersPerSm / design.threads;
}

/// Only consumers that share tile after tile gain by it. A formula's matrices need the registers more.
int held_strips(const Design& design, const GemmProblem& problem) {
  constexpr int kStripRegisters = kernels::kStagingBytes / kWarpThreads / 4, kWorking = 72, kMost = 2;
  const Config& config = design.config;
  if (!design.stores_with_tma() || config.teams > 1 || config.cluster_splits > 1 || config.shares_tiles ||
      design.piece_columns > 0)
    return 0;
  const auto is_matrix = [](const FormulaOperand& operand) {
    const Layout layout = operand.form.layout;
    return layout != Layout::absent && layout != Layout::per_row && layout != Layout::per_column;
  };
  if (std::ranges::any_of(formula_operands(problem), is_matrix)) return 0;
  const int strips = design.fragment_rows / kFragmentRows *
                     (design.fragment_columns / design.products * design.out_bytes / kernels::kLineBytes);
  const int spare = thread_registers(design) - design.thread_sums() - standing_registers(design, problem) -
                    turning_registers(design) - kWorking;
  return std::clamp(std::min(strips - design.staging_buffers, spare / kStripRegisters), 0, kMost);
}

}  // namespace

void divide_registers(Design& design, const GemmProblem& problem) {
  if (promotes(design, problem)) choose_pieces(design, problem);
  design.held_strips = held_strips(design, problem);
  const int others =
      design.thread_sums() + standing_registers(design, problem) + (design.is_hopper() ? 32 : 80);
  design.operand_registers = std::clamp(thread_registers(design) - others, 8, 64);
}

bool fits_registers(const Design& design, const GemmProblem& problem) {
  if (design.is_hopper() && !can_assemble_wgmma(design)) return false;
  if (is_leanest_that_quantises(design, problem)) return true;  // To spill is better than to refuse the call.
  if (design.piece_columns > 0 &&
      spare_registers(design, problem, design.piece_columns, design.pieces_in_flight) < 0)
    return false;
  return design.thread_sums() + routing_registers(design, problem) <= max_thread_sums(design, problem);
}

}  // namespace jitgemm::ops::gemm
