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
  double tensor_scale = 0.797;        ///< Of the tensor cores' time at the sustained clock.
  double shared_read_scale = 0.797;   ///< For each 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.756;  ///< For each 128 bytes that land there.
  double stage_latency = 78.8;
  double wgmma_latency = 16.7;
  double tile_latency = 640;

  // Promotion.
  double piece_latency = 123;
  double promotion_per_sum = 1.25;
  double column_scale_per_sum = 1.34;  ///< More if each column has a scale of its own.
  double scaled_stage_stall = 136;     ///< What the tensor cores lose in a stage that has block scales.
  double scaled_stage_loading = 68.2;

  // Groups of rows.
  double group_loading_scale = 0.84;
  double shared_tokens_scale = 0.083;  ///< More if a cluster shares tokens rather than weights.
  double group_memory_scale = 0.949;
  double short_ring_scale = 0.465;  ///< More, over the stages in flight.
  double group_energy_scale = 1.48;
  double skipping_gain = 0.308;  ///< What a skipped wgmma saves of its time.
  double gather_stall = 1.72;    ///< What the tensor cores lose for each line that threads gather.
  double group_arithmetic_scale = 0.879;
  double ragged_wave = 1.08;  ///< What is added to the mean number of waves.
  double wave_doubt = 0.24;   ///< How far that counts, against the number that the expected tiles make.

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 18.2;  ///< For four instructions.
  double matrix_load_slots = 2.14;
  double fma_along_slots = 1.13;
  double fma_across_slots = 0.815;
  double operand_load_slots = 1.75;
  double aligned_chunk_slots = 0.802;
  double word_chunk_slots = 20.7;
  double shifted_chunk_slots = 219;
  double gathered_chunk_slots = 150;   ///< A guess: no timed problem was strided.
  double blocking_load_latency = 831;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 356;
  double tile_slots = 261;
  double lone_warp_stall = 0.274;  ///< The idle part of a warp's time that no other fills.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts.
  double tensor_energy = 0.63;
  double shared_energy = 0.022;
  double fetch_energy = 0.402;
  double memory_energy = 0.0124;

  // Loading, for each line of 128 bytes.
  double sm_clocks_per_line = 0.499;      ///< Into one SM.
  double dead_line_clocks = 1.98;         ///< More if it lies past the operand's end.
  double straddle_clocks = 1.8;           ///< More if it lies across two of the cache's.
  double split_sector_clocks = 1.5;       ///< And more if it starts within a sector.
  double shared_straddle_part = 0.5;      ///< What remains of both if a cluster shares the load.
  double l2_clocks_per_line = 1.99;       ///< Out of L2, with all SMs busy.
  double unmerged_clocks_per_line = 3.7;  ///< The same, when workers are out of step.

  // What a request to L2 counts for, and how many workers are near enough for theirs to merge.
  double merged_request_part = 0.0104;
  double repeated_miss_part = 0.391;
  double multicast_part = 0.172;
  double neighbouring_blocks = 8.61;
  double neighbouring_clusters = 4.41;
  double neighbouring_splits = 4.74;

  // Loading, otherwise.
  double load_latency = 879;
  double box_clocks = 14.2;
  double bare_loading_part = 0.399;  ///< Of the loading time: what nothing hides.

  // Device memory, in times its best rate. The terms after the first add to it.
  double read_scale = 0.741;
  double short_line_scale = 0.0536;  ///< If a stage takes only 128 bytes of each line.
  double crossing_scale = 0.331;     ///< For lines that both halves of L2 want.
  double reread_scale = 0.373;
  double write_scale = 1.15;
  double partial_write_scale = 0.456;
  double idle_memory_scale = 0.93;  ///< If SMs stand idle.
  double l2_interference = 0.901;   ///< In clocks for each line that L2 serves.

  // Packing.
  double pack_copy_scale = 1.18;
  double pack_gather_scale = 1.41;
  double pack_us = 2.56;

  // The epilogue.
  double epilogue_latency = 223;
  double dead_store_part = 0.6;  ///< What columns past the output's end still cost.
  /// What each strip held in registers saves of an epilogue that is not the last.
  double held_strip_gain = 0.2;
  double straddled_store = 0.0122;
  StoreCost tma_store = {0.00517, 0.0382};
  StoreCost chunk_store = {0.0201, 0.00319};
  StoreCost shifted_store = {0.1, 0.02};
  StoreCost element_store = {0.312, 0.00618};
  StoreCost pair_store = {0.0258, 0.0829};
  StoreCost turned_store = {0.04, 0.06};
  StoreCost scattered_store = {0.0866, 0.128};

  // Adding up split tiles.
  double cluster_reduction_latency = 192;
  double cluster_reduction_per_byte = 0.0673;
  double cluster_reduction_per_split = 237;
  double workspace_reduction_latency = 2180;
  double workspace_spill_per_byte = 0.0363;
  double workspace_gather_per_byte = 0.00587;
  double workspace_gather_per_piece = 234;
  double portable_reduction_scale = 0.778;

  // Starting.
  double launch_us = 0.65;
  double portable_launch_us = 1.44;
  double crowded_launch_us = 0.3;
  double crowded_cluster_us = 0.1;
  double cluster_launch_us = 0.0673;
  double group_table_us = 2;
  double first_stage_per_line = 2.19;
};

}  // namespace jitgemm::ops::gemm
