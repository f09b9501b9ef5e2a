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
  double tensor_scale = 0.867;        ///< The clock runs above its sustained rate while power allows.
  double shared_read_scale = 1.12;    ///< Per 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.278;  ///< Per 128 bytes that land there.
  double stage_latency = 7.74;
  double wgmma_latency = 31.7;
  double tile_latency = 749;

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 13.9;
  double matrix_load_slots = 3.43;
  double fma_along_slots = 1.02;
  double fma_across_slots = 0.815;
  double operand_load_slots = 0.721;
  double aligned_chunk_slots = 0.889;
  double word_chunk_slots = 40;
  double shifted_chunk_slots = 200;
  double gathered_chunk_slots = 150;
  double blocking_load_latency = 474;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 273;
  double tile_slots = 384;
  double lone_warp_stall =
      0.489;  ///< The part of a warp's time in which it issues nothing, unless another fills in.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts. Per SM.
  double tensor_energy = 0.631;
  double shared_energy = 0.0567;
  double fetch_energy = 1.5;  ///< Per 128 bytes from L2.

  double memory_energy = 0.0289;

  // Loading.
  double sm_clocks_per_line = 0.341;  ///< For 128 bytes into one SM.
  double l2_clocks_per_line =
      0.66;  ///< For 128 bytes that no neighbour asks for at the same time, with all SMs busy.
  double merged_request_part = 0.0483;  ///< What a request still costs if a neighbour makes it too.
  double repeated_miss_part = 0.274;
  double bare_loading_part = 0.157;
  double neighbouring_blocks = 9.19;
  double neighbouring_clusters = 4.53;
  double neighbouring_splits = 7.68;
  double dead_line_clocks = 3.46;
  double straddle_clocks = 3.85;  ///< More for a line that lies across two of the cache's.
  double multicast_part = 0.936;
  double load_latency = 580;
  double box_clocks = 3.36;

  // Device memory, over its best rate.
  double read_scale = 0.741;
  double short_line_scale = 0.0572;  ///< Added where a stage takes only 128 bytes of each line.
  double write_scale = 1.14;
  double partial_write_scale = 0.401;
  double idle_memory_scale = 0.808;
  double l2_interference = 1.61;
  double crossing_scale = 0.308;
  double reread_scale = 0.37;
  double pack_copy_scale = 1.06;
  double pack_gather_scale = 0.992;
  double pack_us = 2.6;

  double epilogue_latency = 238;
  double dead_store_part = 0.757;
  double straddled_store = 0.00164;
  StoreCost tma_store = {0.0168, 0.0357};
  StoreCost chunk_store = {0.0248, 0.00642};
  StoreCost element_store = {0.127, 0.00837};
  StoreCost pair_store = {0.0124, 0.102};
  StoreCost scattered_store = {0.309, 0.084};

  double cluster_reduction_latency = 114;
  double cluster_reduction_per_byte = 0.0628;
  double cluster_reduction_per_split = 241;
  double workspace_reduction_latency = 2680;
  double workspace_spill_per_byte = 0.067;
  double workspace_gather_per_byte = 0.00477;
  double workspace_gather_per_piece = 40.1;
  double stream_k_slowdown = 0.459;  ///< Workers at different depths share less in L2.

  double launch_us = 0.689;
  double portable_launch_us = 1.43;
  double cluster_launch_us = 0.0549;
  double first_stage_per_line = 0.526;
};

inline Calibration kCalibration{};  // EXPERIMENT

}  // namespace jitgemm::ops::gemm
