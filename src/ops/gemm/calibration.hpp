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

struct Calibration {
  // A stage of the Hopper kernel.
  double tensor_scale = 0.85;         ///< Of the tensor cores' time at the sustained clock.
  double shared_read_scale = 0.932;   ///< For each 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.413;  ///< For each 128 bytes that land there.
  double stage_latency = 85.3;
  double wgmma_latency = 17.9;
  double tile_latency = 626;

  // Promotion.
  double piece_latency = 129;
  double promotion_per_sum = 1.44;
  double column_scale_per_sum = 3.89;  ///< More if each column has a scale of its own.
  double scaled_stage_stall = 129;     ///< What the tensor cores lose in a stage that has block scales.
  double scaled_stage_loading = 28.8;

  // Groups of rows.
  double group_loading_scale = 0.851;
  double shared_tokens_scale = 0.0482;  ///< More if a cluster shares tokens rather than weights.
  double group_memory_scale = 0.927;
  double short_ring_scale = 0.561;  ///< More, over the stages in flight.
  double group_energy_scale = 0.994;
  double skipping_gain = 0.137;  ///< What a skipped wgmma saves of its time.
  double gather_stall = 2.06;    ///< What the tensor cores lose for each line that threads gather.
  double group_arithmetic_scale = 1.05;
  double ragged_wave = 0.547;  ///< What is added to the mean number of waves.
  double wave_doubt = 0.193;   ///< How far that counts, against the number that the expected tiles make.

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 29.5;  ///< For four instructions.
  double matrix_load_slots = 2.04;
  double fma_along_slots = 0.954;
  double fma_mixed_slots = 0.95;
  double hand_over_slots = 3;  ///< For each sum of a SIMT tile.
  double fma_across_slots = 0.782;
  double operand_load_slots = 1.19;
  double aligned_chunk_slots = 0.737;
  double word_chunk_slots = 36.7;
  double shifted_chunk_slots = 197;
  double gathered_chunk_slots = 150;   ///< A guess: no timed problem was strided.
  double blocking_load_latency = 847;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 200;
  double simt_stage_slots = 200;
  double tile_slots = 184;
  double lone_warp_stall = 0.622;  ///< The idle part of a warp's time that no other fills.
  double lone_simt_stall = 0.3;

  // Power caps the clock, so beyond some point it is the whole chip's work that counts.
  double tensor_energy = 0.213;
  double shared_energy = 0.0215;
  double fetch_energy = 2.27;
  double memory_energy = 0.0128;

  // Loading, for each line of 128 bytes.
  double sm_clocks_per_line = 0.418;       ///< Into one SM.
  double dead_line_clocks = 1.28;          ///< More if it lies past the operand's end.
  double straddle_clocks = 1.56;           ///< More if it lies across two of the cache's.
  double split_sector_clocks = 2.2;        ///< And more if it starts within a sector.
  double shared_straddle_part = 0.345;     ///< What remains of both if a cluster shares the load.
  double l2_clocks_per_line = 0.985;       ///< Out of L2, with all SMs busy.
  double unmerged_clocks_per_line = 3.54;  ///< The same, when workers are out of step.

  // What a request to L2 counts for, and how many workers are near enough for theirs to merge.
  double merged_request_part = 0.00826;
  double repeated_miss_part = 0.601;
  double multicast_part = 0.158;
  double neighbouring_blocks = 11.7;
  double neighbouring_clusters = 4.9;
  double neighbouring_splits = 8;

  // Loading, otherwise.
  double load_latency = 560;
  double box_clocks = 7.07;
  double bare_loading_part = 0.546;  ///< Of the loading time: what nothing hides.

  // Device memory, in times its best rate. The terms after the first add to it.
  double read_scale = 0.805;
  double short_line_scale = 0.0569;  ///< If a stage takes only 128 bytes of each line.
  double crossing_scale = 0.525;     ///< For lines that both halves of L2 want.
  double reread_scale = 0.393;
  double write_scale = 0.973;
  double partial_write_scale = 0.259;
  double idle_memory_scale = 1.21;  ///< If SMs stand idle.
  double l2_interference = 0.658;   ///< In clocks for each line that L2 serves.

  // Packing.
  double pack_copy_scale = 0.936;
  double pack_gather_scale = 1.6;
  double pack_us = 1.43;

  // The epilogue.
  double epilogue_latency = 148;
  double dead_store_part = 0.973;  ///< What columns past the output's end still cost.
  /// What each strip held in registers saves of an epilogue that is not the last.
  double held_strip_gain = 0.296;
  double straddled_store = 0.00866;
  StoreCost tma_store = {0.0917, 0.0295};
  StoreCost chunk_store = {0.0257, 0.00405};
  StoreCost shifted_store = {0.0235, 0.00157};
  StoreCost element_store = {0.227, 0.00565};
  StoreCost pair_store = {0.0662, 0.109};
  StoreCost turned_store = {0.0347, 0.0425};
  StoreCost scattered_store = {0.104, 0.0794};

  // Adding up split tiles.
  double cluster_reduction_latency = 359;
  double cluster_reduction_per_byte = 0.0627;
  double cluster_reduction_per_split = 91.5;
  double workspace_reduction_latency = 2240;
  double workspace_spill_per_byte = 0.0643;
  double workspace_gather_per_byte = 0.016;
  double workspace_gather_per_piece = 110;
  double portable_reduction_scale = 0.236;

  // Starting.
  double launch_us = 0.503;
  double portable_launch_us = 2.59;
  double crowded_launch_us = 0.492;
  double crowded_cluster_us = 0.0718;
  double cluster_launch_us = 0.0987;
  double group_table_us = 1.33;
  double first_stage_per_line = 1.41;
};

}  // namespace jitgemm::ops::gemm
