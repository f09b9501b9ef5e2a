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
  double tensor_scale = 0.9;        ///< The clock runs above its sustained rate while power allows.
  double shared_read_scale = 0.9;   ///< Per 128 bytes that wgmma reads from shared memory.
  double shared_write_scale = 0.4;  ///< Per 128 bytes that land there.
  double stage_latency = 60;
  double wgmma_latency = 20;
  double tile_latency = 100;

  // A stage of the portable kernel, in issue slots of one warp.
  double mma_slots = 24;
  double matrix_load_slots = 6;
  double fma_along_slots = 1.2;
  double fma_across_slots = 1.1;
  double operand_load_slots = 1.5;
  double aligned_chunk_slots = 8;
  double word_chunk_slots = 40;
  double shifted_chunk_slots = 80;
  double gathered_chunk_slots = 150;
  double blocking_load_latency = 600;  ///< For each batch of loads that a warp must wait for.
  double stage_slots = 40;
  double tile_slots = 300;
  double lone_warp_stall =
      0.2;  ///< The part of a warp's time in which it issues nothing, unless another fills in.

  // Power caps the clock, so beyond some point it is the whole chip's work that counts. Per SM.
  double tensor_energy = 0.85;
  double shared_energy = 0.2;
  double fetch_energy = 0.15;  ///< Per 128 bytes from L2.

  // Loading.
  double sm_clocks_per_line = 1.6;  ///< For 128 bytes into one SM.
  double l2_clocks_per_line =
      6;  ///< For 128 bytes that no neighbour asks for at the same time, with all SMs busy.
  double l2_shared_part = 0.1;  ///< What a request still costs if a neighbour makes it too.
  double straddle_clocks = 3;  ///< More for a line that lies across two of the cache's.
  double multicast_part = 0.6;
  double load_latency = 1200;
  double box_clocks = 20;

  // Device memory, over its best rate.
  double read_scale = 1.0;
  double short_line_scale = 0.02;  ///< Added where a stage takes only 128 bytes of each line.
  double write_scale = 1.1;
  double reread_scale = 0.8;
  double pack_copy_scale = 1.15;
  double pack_gather_scale = 1.3;
  double pack_us = 1.7;

  double epilogue_latency = 300;
  StoreCost tma_store = {0.05, 0.015};
  StoreCost chunk_store = {0.1, 0.02};
  StoreCost element_store = {0.4, 0.06};
  StoreCost pair_store = {0.1, 0.06};
  StoreCost scattered_store = {0.2, 0.12};

  double cluster_reduction_latency = 900;
  double cluster_reduction_per_byte = 0.02;
  double cluster_reduction_per_split = 50;
  double workspace_reduction_latency = 2500;
  double workspace_spill_per_byte = 0.03;
  double workspace_gather_per_byte = 0.02;
  double workspace_gather_per_piece = 100;
  double stream_k_slowdown = 0.05;  ///< Workers at different depths share less in L2.

  double launch_us = 1.3;
  double portable_launch_us = 2.0;
  double cluster_launch_us = 0.3;
  double first_stage_per_line = 2;
};

inline Calibration kCalibration{};  // EXPERIMENT

}  // namespace jitgemm::ops::gemm
