// The cost model's coefficients. Times are in clocks unless their names say otherwise.
//
// They were fitted together to kernels timed on an H100 SXM, as docs/performance.md describes. Each makes up
// for what the others leave out, so none is a fact about the hardware, and a change to the model calls for a
// new fit. Other GPUs use them with their own clocks and rates.
#pragma once

namespace jitgemm::ops::gemm {

/// What a warp's epilogue costs for each byte of its fragment: by itself, and for each warp that stores
/// beside it.
struct StoreCost {
  double alone, crowded;
};

// NOLINTBEGIN(modernize-use-std-numbers): a fitted value may lie near any constant.
struct Calibration {
  // A stage of the Hopper kernel.
  double tensor_scale = 0.838;        ///< Of the tensor cores' time at the sustained clock.
  double shared_read_scale = 0.879;   ///< For each 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.525;  ///< For each 128 bytes that land there.
  double stage_latency = 91.2;
  double wgmma_latency = 21.2;
  double tile_latency = 684;
  double turning_latency = 150;  ///< Where left goes through registers. This and the next are guesses.
  double turning_per_wgmma = 25;

  // Promotion.
  double piece_latency = 138;
  double promotion_per_sum = 1.29;
  double column_scale_per_sum = 4.58;  ///< More if each column has a scale of its own.
  double scaled_stage_stall = 95.3;    ///< What the tensor cores lose in a stage that has block scales.
  double scaled_stage_loading = 41.8;

  // Groups of rows.
  double group_loading_scale = 1.42;
  double shared_tokens_scale = 0.0259;  ///< More if a cluster shares tokens rather than weights.
  double group_memory_scale = 0.882;
  double short_ring_scale = 0.587;  ///< More, over the stages in flight.
  double group_energy_scale = 0.564;
  double skipping_gain = 0.0795;  ///< What a skipped wgmma saves of its time.
  double gather_stall = 2.36;     ///< What the tensor cores lose for each line that threads gather.
  double group_arithmetic_scale = 0.933;
  double ragged_wave = 0.74;  ///< What is added to the mean number of waves.
  double wave_doubt = 0.122;  ///< How far that counts, against the number that the expected tiles make.

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 39.5;  ///< For four instructions.
  double matrix_load_slots = 2.05;
  double fma_along_slots = 0.906;
  double fma_mixed_slots = 0.851;
  double hand_over_slots = 3.91;  ///< For each sum of a SIMT tile.
  double fma_across_slots = 0.687;
  double operand_load_slots = 1.23;
  double aligned_chunk_slots = 0.618;
  double word_chunk_slots = 46.6;
  double shifted_chunk_slots = 144;
  double gathered_chunk_slots = 150;   ///< A guess: no timed problem was strided.
  double blocking_load_latency = 882;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 183;
  double simt_stage_slots = 43.8;
  double tile_slots = 90.5;
  double lone_warp_stall = 0.696;  ///< The idle part of a warp's time that no other fills.
  double lone_simt_stall = 0.737;

  // Power caps the clock, so beyond some point it is the whole chip's work that counts.
  double tensor_energy = 0.053;
  double shared_energy = 0.0901;
  double fetch_energy = 2.59;
  double memory_energy = 0.0114;

  // Loading, for each line of 128 bytes.
  double sm_clocks_per_line = 0.399;       ///< Into one SM.
  double dead_line_clocks = 1.37;          ///< More if it lies past the operand's end.
  double straddle_clocks = 1.42;           ///< More if it lies across two of the cache's.
  double split_sector_clocks = 2.32;       ///< And more if it starts within a sector.
  double shared_straddle_part = 0.312;     ///< What remains of both if a cluster shares the load.
  double l2_clocks_per_line = 1.04;        ///< Out of L2, with all SMs busy.
  double unmerged_clocks_per_line = 3.61;  ///< The same, when workers are out of step.

  // What a request to L2 counts for, and how many workers are near enough for theirs to merge.
  double merged_request_part = 0.00265;
  double repeated_miss_part = 0.532;
  double multicast_part = 0.151;
  double neighbouring_blocks = 11.7;
  double neighbouring_clusters = 6;
  double neighbouring_splits = 8;

  // Loading, otherwise.
  double load_latency = 516;
  double box_clocks = 0.871;
  double bare_loading_part = 0.58;  ///< Of the loading time: what nothing hides.

  // Device memory, in times its best rate. The terms after the first add to it.
  double read_scale = 0.703;
  double short_line_scale = 0.0803;  ///< If a stage takes only 128 bytes of each line.
  double crossing_scale = 0.245;     ///< For lines that both halves of L2 want.
  double reread_scale = 0.498;
  double write_scale = 0.948;
  double partial_write_scale = 0.301;
  double idle_memory_scale = 1.29;  ///< If SMs stand idle.
  double l2_interference = 1.39;    ///< In clocks for each line that L2 serves.

  // Packing.
  double pack_copy_scale = 0.986;
  double pack_gather_scale = 1.79;
  double pack_us = 1.92;

  // The epilogue.
  double epilogue_latency = 82.6;
  double dead_store_part = 0.591;  ///< What columns past the output's end still cost.
  /// What each strip held in registers saves of an epilogue that is not the last.
  double held_strip_gain = 0.266;
  double straddled_store = 0.0203;
  StoreCost tma_store = {0.123, 0.0301};
  StoreCost chunk_store = {0.0467, 0.00715};
  StoreCost shifted_store = {0.00461, 0.00031};
  StoreCost element_store = {0.359, 0.001};
  StoreCost pair_store = {0.0574, 0.123};
  StoreCost turned_store = {0.0201, 0.0533};
  StoreCost scattered_store = {0.326, 0.101};

  // Adding up split tiles.
  double cluster_reduction_latency = 455;
  double cluster_reduction_per_byte = 0.0638;
  double cluster_reduction_per_split = 111;
  double workspace_reduction_latency = 2470;
  double workspace_spill_per_byte = 0.0574;
  double workspace_gather_per_byte = 0.0158;
  double workspace_gather_per_piece = 119;
  double portable_reduction_scale = 0.243;

  // Starting.
  double launch_us = 0.318;
  double portable_launch_us = 2.93;
  double crowded_launch_us = 0.696;
  double crowded_cluster_us = 0.113;
  double cluster_launch_us = 0.106;
  double group_table_us = 0.533;
  double first_stage_per_line = 2.13;
};
// NOLINTEND(modernize-use-std-numbers)

inline constexpr Calibration kCalibration;

}  // namespace jitgemm::ops::gemm
