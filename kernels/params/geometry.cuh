// Sizes that the planner and the kernels must agree on, and how a GEMM block divides its shared
// memory and its registers.
#pragma once

#include "std/algorithm.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels {

constexpr int kWarpThreads = 32;
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;

/// The rows of one wgmma, and those of them, or of one mma, that one warp holds.
constexpr int kWgmmaRows = 64;
constexpr int kFragmentRows = 16;

/// Tiles in shared memory are made of swizzled lines of this length.
constexpr int kLineBytes = 128;

/// One buffer through which a warp passes its output.
constexpr int kStagingBytes = kFragmentRows * kLineBytes;

constexpr int kBarrierBytes = 8;

/// The queue of claimed tiles. A slot is two barriers and a tile's number.
constexpr int kTileQueueSlots = 4, kTileQueueSlotBytes = 3 * kBarrierBytes;

/// An operand's tile is cut along the depth into slabs of 128 bytes. A slab has one line for each row if
/// depth is the contiguous axis. Otherwise it is made of square boxes, with one line for each step of depth.
JITGEMM_HOST_DEVICE constexpr int slab_bytes(int rows, bool depth_is_contiguous, int element_bytes) {
  const int box_rows = depth_is_contiguous ? 1 : kLineBytes / element_bytes;
  return (rows + box_rows - 1) / box_rows * box_rows * kLineBytes;
}

/// The block scales of one slab of an operand, as floats that each stand for `run` rows, or 0 for none.
JITGEMM_HOST_DEVICE constexpr int scale_bytes(int rows, int run) {
  constexpr int kAtOnce = 4;  // So that each operand's start on a multiple of 16 bytes.
  return run == 0 ? 0
                  : (rows + kAtOnce * run - 1) / (kAtOnce * run) * kAtOnce * static_cast<int>(sizeof(float));
}

/// Offsets from the start of shared memory. First comes a ring of stages, each with left's slabs and then
/// right's, then each warp's staging buffers, then each stage's scales, its full and empty barrier, and last
/// the queue of tiles.
struct HopperLayout {
  int stage_bytes, staging, scales, barriers, queue, total_bytes;

  JITGEMM_HOST_DEVICE constexpr HopperLayout(int left_slab_bytes, int right_slab_bytes, int slab_scale_bytes,
                                             int slabs, int stages, int staging_buffers)
      : stage_bytes(slabs * (left_slab_bytes + right_slab_bytes)),
        staging(stages * stage_bytes),
        scales(staging + staging_buffers * kStagingBytes),
        barriers(scales + stages * slabs * slab_scale_bytes),
        queue(barriers + 2 * stages * kBarrierBytes),
        // A wgmma reads 64 rows even from a lower tile. What follows the tile yields rows that are never
        // stored, but it must exist.
        total_bytes(
            std::max(queue + kTileQueueSlots * kTileQueueSlotBytes,
                     staging - slabs * right_slab_bytes - left_slab_bytes + kWgmmaRows * kLineBytes)) {}
};

/// Offsets from the start of shared memory. First comes each team's ring, then each warp's staging buffers,
/// and last the scales of each team's stages.
struct PortableLayout {
  int staging, scales, total_bytes;

  JITGEMM_HOST_DEVICE constexpr PortableLayout(int stage_bytes, int stage_scale_bytes, int teams, int stages,
                                               int staging_buffers)
      : staging(teams * stages * stage_bytes),
        scales(staging + staging_buffers * kStagingBytes),
        total_bytes(scales + teams * stages * stage_scale_bytes) {}
};

/// Whether a split tile's pieces may be added up in several rounds. Only small tiles are split that many
/// ways, and larger ones have no registers left for the loop.
JITGEMM_HOST_DEVICE constexpr bool adds_in_rounds(int thread_sums) { return thread_sums <= 32; }

constexpr int kRegistersPerSm = 65536;

/// What each thread of Hopper's producer keeps if there are several consumers. One that gathers 192 rows
/// holds more of their places, unless the elements are of 8 bits, whose promotion needs the registers more.
JITGEMM_HOST_DEVICE constexpr int producer_registers(int consumers, bool loads_by_threads,
                                                     int element_bytes) {
  if (loads_by_threads) return consumers == 3 && element_bytes == 2 ? 80 : 56;
  return consumers == 3 ? 32 : 40;
}

/// The warpgroups start with equal shares of the registers, and the consumers get what the producer gives up.
/// The new shares must not add up to more, or the kernel hangs: the assembler does not check that.
JITGEMM_HOST_DEVICE constexpr int consumer_registers(int consumers, int producer_registers) {
  constexpr int kStep = 8;
  const int first = kRegistersPerSm / kWarpgroupThreads / (consumers + 1) / kStep * kStep;
  return first + (first - producer_registers) / consumers;
}

}  // namespace jitgemm::kernels
