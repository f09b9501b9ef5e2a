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
  double tensor_scale = 0.891;        ///< Of the tensor cores' time at the sustained clock.
  double shared_read_scale = 0.863;   ///< For each 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.468;  ///< For each 128 bytes that land there.
  double stage_latency = 143;
  double wgmma_latency = 14.7;
  double tile_latency = 728;
  double turning_latency = 129;  ///< Where left goes through registers.
  double turning_per_wgmma = 21.5;

  // Promotion.
  double piece_latency = 126;
  double promotion_per_sum = 1.2;
  double column_scale_per_sum = 3.96;  ///< More if each column has a scale of its own.
  double scaled_stage_stall = 90.6;    ///< What the tensor cores lose in a stage that has block scales.
  double scaled_stage_loading = 41.1;

  // Groups of rows.
  double group_loading_scale = 1.31;
  double shared_tokens_scale = 0.0258;  ///< More if a cluster shares tokens rather than weights.
  double group_memory_scale = 0.918;
  double short_ring_scale = 0.536;  ///< More, over the stages in flight.
  double group_energy_scale = 0.564;
  double skipping_gain = 0.0795;  ///< What a skipped wgmma saves of its time.
  double gather_stall = 2.36;     ///< What the tensor cores lose for each line that threads gather.
  double group_arithmetic_scale = 0.979;
  double ragged_wave = 0.74;  ///< What is added to the mean number of waves.
  double wave_doubt = 0.121;  ///< How far that counts, against the number that the expected tiles make.

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 49.6;  ///< For four instructions.
  double matrix_load_slots = 2.14;
  double fma_along_slots = 0.941;
  double fma_mixed_slots = 0.965;
  double hand_over_slots = 7.02;  ///< For each sum of a SIMT tile.
  double fma_across_slots = 0.835;
  double operand_load_slots = 1.35;
  double aligned_chunk_slots = 0.595;
  double word_chunk_slots = 32.4;
  double shifted_chunk_slots = 144;
  double gathered_chunk_slots = 150;   ///< A guess: no timed problem was strided.
  double blocking_load_latency = 882;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 346;
  double simt_stage_slots = 52;
  double tile_slots = 74.5;
  double lone_warp_stall = 0.885;  ///< The idle part of a warp's time that no other fills.
  double lone_simt_stall = 0.265;
  double few_sums_stall = 8.13;  ///< More, over a thread's sums: its own multiply-adds fill it too.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts.
  double tensor_energy = 0.0511;
  double shared_energy = 0.0908;
  double fetch_energy = 3.02;
  double memory_energy = 0.0115;

  // Loading, for each line of 128 bytes.
  double sm_clocks_per_line = 0.5;         ///< Into one SM.
  double dead_line_clocks = 1.43;          ///< More if it lies past the operand's end.
  double straddle_clocks = 1.41;           ///< More if it lies across two of the cache's.
  double split_sector_clocks = 2.83;       ///< And more if it starts within a sector.
  double shared_straddle_part = 0.296;     ///< What remains of both if a cluster shares the load.
  double l2_clocks_per_line = 0.798;       ///< Out of L2, with all SMs busy.
  double unmerged_clocks_per_line = 3.21;  ///< The same, when workers are out of step.

  // What a request to L2 counts for, and how many workers are near enough for theirs to merge.
  double merged_request_part = 0.00267;
  double repeated_miss_part = 0.543;
  double multicast_part = 0.151;
  double neighbouring_blocks = 15.2;
  double neighbouring_clusters = 6.31;
  double neighbouring_splits = 7.1;

  // Loading, otherwise.
  double load_latency = 574;
  double box_clocks = 0.896;
  double bare_loading_part = 0.441;  ///< Of the loading time: what nothing hides.

  // Device memory, in times its best rate. The terms after the first add to it.
  double read_scale = 0.759;
  double short_line_scale = 0.0535;  ///< If a stage takes only 128 bytes of each line.
  double crossing_scale = 0.277;     ///< For lines that both halves of L2 want.
  double reread_scale = 0.501;
  double write_scale = 0.956;
  double partial_write_scale = 0.292;
  double straddled_read_scale = 0.835;  ///< For a line that two tiles want at different times.
  double idle_memory_scale = 1.12;      ///< If SMs stand idle.
  double l2_interference = 1.3;         ///< In clocks for each line that L2 serves.

  // Packing.
  double pack_copy_scale = 0.739;
  double pack_gather_scale = 1.16;
  double pack_line_bytes = 249;  ///< What each line costs beside its own bytes.
  double pack_us = 1.67;

  // The epilogue.
  double epilogue_latency = 86.3;
  double dead_store_part = 0.538;  ///< What columns past the output's end still cost.
  /// What each strip held in registers saves of an epilogue that is not the last.
  double held_strip_gain = 0.287;
  double straddled_store = 0.0163;
  StoreCost tma_store = {0.0733, 0.0331};
  StoreCost chunk_store = {0.0952, 0.00938};
  StoreCost shifted_store = {0.00468, 0.000312};
  StoreCost element_store = {0.17, 0.0252};
  StoreCost pair_store = {0.066, 0.0657};
  StoreCost turned_store = {0.0204, 0.0454};
  StoreCost scattered_store = {0.265, 0.0633};

  // Adding up split tiles.
  double cluster_reduction_latency = 433;
  double cluster_reduction_per_byte = 0.0599;
  double cluster_reduction_per_split = 107;
  double workspace_reduction_latency = 1660;
  double workspace_spill_per_byte = 0.0472;
  double workspace_gather_per_byte = 0.0113;
  double workspace_gather_per_piece = 98;
  double portable_reduction_latency = 3160;
  double portable_reduction_per_sum = 18.6;  ///< For each piece.

  // Starting.
  double launch_us = 0.483;
  double portable_launch_us = 1.86;
  double crowded_launch_us = 0.604;
  double crowded_cluster_us = 0.0919;
  double cluster_launch_us = 0.079;
  double group_table_us = 0.532;
  double first_stage_per_line = 1.44;
};
// NOLINTEND(modernize-use-std-numbers)

inline constexpr Calibration kCalibration;

}  // namespace jitgemm::ops::gemm
