// The cost model's coefficients. Times are in clocks unless their names say otherwise.
//
// They were fitted to thousands of timed kernels on an H100 SXM; docs/performance.md has the method. Other
// GPUs use them with their own clocks and rates.
#pragma once

namespace jitgemm::ops::gemm {

/// What a warp's epilogue costs for each byte of its fragment: by itself, and for each warp that stores
/// beside it.
struct StoreCost {
  double alone, crowded;
};

struct Calibration {
  // A stage of the Hopper kernel.
  double tensor_scale = 0.826;        ///< The clock runs above its sustained rate while power allows.
  double shared_read_scale = 1.2;     ///< Per 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.152;  ///< Per 128 bytes that land there.
  double stage_latency = 19;
  double wgmma_latency = 29.7;
  double tile_latency = 639;

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 15.9;
  double matrix_load_slots = 3.38;
  double fma_along_slots = 1.06;
  double fma_across_slots = 0.815;
  double operand_load_slots = 0.941;
  double aligned_chunk_slots = 1.11;
  double word_chunk_slots = 7.32;
  double shifted_chunk_slots = 204;
  double gathered_chunk_slots = 150;
  double blocking_load_latency = 556;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 279;
  double tile_slots = 301;
  double lone_warp_stall =
      0.394;  ///< The part of a warp's time in which it issues nothing, unless another fills in.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts. Per SM.
  double tensor_energy = 0.63;
  double shared_energy = 0.0597;
  double fetch_energy = 1.5;  ///< Per 128 bytes from L2.

  double memory_energy = 0.0432;

  // Loading.
  double sm_clocks_per_line = 0.388;  ///< For 128 bytes into one SM.
  double l2_clocks_per_line =
      0.806;  ///< For 128 bytes that no neighbour asks for at the same time, with all SMs busy.
  double merged_request_part = 0.0265;  ///< What a request still costs if a neighbour makes it too.
  double repeated_miss_part = 0.327;
  double bare_loading_part = 0.178;
  double neighbouring_blocks = 9.12;
  double neighbouring_clusters = 4.6;
  double neighbouring_splits = 8.84;
  double dead_line_clocks = 3.13;
  double straddle_clocks = 3.67;  ///< More for a line that lies across two of the cache's.
  double multicast_part = 0.287;
  double load_latency = 688;
  double box_clocks = 8.74;

  // Device memory, over its best rate.
  double read_scale = 0.741;
  double short_line_scale = 0.0492;  ///< Added where a stage takes only 128 bytes of each line.
  double write_scale = 1.13;
  double partial_write_scale = 0.393;
  double idle_memory_scale = 0.883;
  double l2_interference = 1.58;
  double crossing_scale = 0.285;
  double reread_scale = 0.362;
  double pack_copy_scale = 1.05;
  double pack_gather_scale = 1.01;
  double pack_us = 2.59;

  double epilogue_latency = 188;
  double dead_store_part = 0.664;
  double straddled_store = 0.00243;
  StoreCost tma_store = {0.0355, 0.0361};
  StoreCost chunk_store = {0.0333, 0.00578};
  StoreCost element_store = {0.252, 0.00868};
  StoreCost pair_store = {0.0168, 0.102};
  StoreCost scattered_store = {0.417, 0.0768};

  double cluster_reduction_latency = 216;
  double cluster_reduction_per_byte = 0.064;
  double cluster_reduction_per_split = 236;
  double workspace_reduction_latency = 2830;
  double workspace_spill_per_byte = 0.0555;
  double workspace_gather_per_byte = 0.00503;
  double workspace_gather_per_piece = 61.6;
  double stream_k_slowdown = 0.499;  ///< Workers at different depths share less in L2.

  double launch_us = 0.741;
  double portable_launch_us = 1.45;
  double cluster_launch_us = 0.0657;
  double first_stage_per_line = 0.781;
};

inline Calibration kCalibration{};  // EXPERIMENT

}  // namespace jitgemm::ops::gemm
