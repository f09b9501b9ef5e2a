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
  double tensor_scale = 0.98;        ///< The clock runs above its sustained rate while power allows.
  double shared_read_scale = 0.412;   ///< Per 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 1.54;  ///< Per 128 bytes that land there.
  double stage_latency = 113;
  double wgmma_latency = 20.2;
  double tile_latency = 311;

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 16;
  double matrix_load_slots = 5.26;
  double fma_along_slots = 0.948;
  double fma_across_slots = 0.748;
  double operand_load_slots = 2.67;
  double aligned_chunk_slots = 18;
  double word_chunk_slots = 40;
  double shifted_chunk_slots = 80;
  double gathered_chunk_slots = 150;
  double blocking_load_latency = 600;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 48.6;
  double tile_slots = 302;
  double lone_warp_stall =
      0.12;  ///< The part of a warp's time in which it issues nothing, unless another fills in.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts. Per SM.
  double tensor_energy = 0.787;
  double shared_energy = 0.108;
  double fetch_energy = 0.104;  ///< Per 128 bytes from L2.

  double memory_energy = 0.263;

  // Loading.
  double sm_clocks_per_line = 1.37;  ///< For 128 bytes into one SM.
  double l2_clocks_per_line =
      2.55;  ///< For 128 bytes that no neighbour asks for at the same time, with all SMs busy.
  double merged_request_part = 0.393;  ///< What a request still costs if a neighbour makes it too.
  double neighbouring_blocks = 8.59;
  double neighbouring_clusters = 3;
  double neighbouring_splits = 17;
  double dead_line_clocks = 1.83;
  double straddle_clocks = 3.16;  ///< More for a line that lies across two of the cache's.
  double multicast_part = 0.485;
  double load_latency = 1900;
  double box_clocks = 37.9;

  // Device memory, over its best rate.
  double read_scale = 0.784;
  double short_line_scale = 0.0171;  ///< Added where a stage takes only 128 bytes of each line.
  double write_scale = 1.11;
  double partial_write_scale = 0.174;
  double idle_memory_scale = 0.282;
  double l2_interference = 1.21;
  double reread_scale = 0.361;
  double pack_copy_scale = 1.28;
  double pack_gather_scale = 1.18;
  double pack_us = 1.7;

  double epilogue_latency = 64.4;
  double straddled_store = 0.00577;
  StoreCost tma_store = {0.231, 0.00523};
  StoreCost chunk_store = {0.101, 0.0204};
  StoreCost element_store = {0.547, 0.037};
  StoreCost pair_store = {0.701, 0.0591};
  StoreCost scattered_store = {1.06, 0.0269};

  double cluster_reduction_latency = 1750;
  double cluster_reduction_per_byte = 0.0527;
  double cluster_reduction_per_split = 100;
  double workspace_reduction_latency = 2500;
  double workspace_spill_per_byte = 0.0295;
  double workspace_gather_per_byte = 0.017;
  double workspace_gather_per_piece = 123;
  double stream_k_slowdown = 0.05;  ///< Workers at different depths share less in L2.

  double launch_us = 0.603;
  double portable_launch_us = 1.99;
  double cluster_launch_us = 0.109;
  double first_stage_per_line = 1.82;
};

inline Calibration kCalibration{};  // EXPERIMENT

}  // namespace jitgemm::ops::gemm
