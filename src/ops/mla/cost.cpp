#include "ops/mla/cost.hpp"

#include <algorithm>
#include <cmath>

#include "base/math.hpp"

namespace jitgemm::ops::mla {
namespace {

/// From the end of the kernel before until the first keys have landed, and what the merge adds at the least.
constexpr double kStartUs = 4, kMergeUs = 2.5;
/// What each piece takes beside its blocks, in clocks: for its queries, and for each row of its output.
constexpr double kPieceClocks = 2000, kPieceClocksPerRow = 20;
/// The same in blocks, with the trips to memory before a piece's first keys arrive.
constexpr std::uint32_t kSequenceBlocks = 3;
/// The rate of L2 over that of memory.
constexpr double kL2Speed = 1.6;

template <class Number>
double real(Number number) {
  return static_cast<double>(number);
}

/// The time that an SM takes over a block of keys for one tile, once they are in shared memory.
double block_clocks(const MlaProblem& problem, const Hardware& hardware, const Design& design) {
  const Config& config = design.config;
  const double features = problem.keys.width() + problem.keys.latent;
  const double tensor = 2 * features * config.tile_rows * design.block_keys / hardware.tensor_flops *
                        real(size_of(design.element)) / 2;
  const bool is_copied = problem.access != Access::strided && problem.stored_type() == design.element;
  if (design.is_hopper()) {
    constexpr double kSoftmax = 880, kStaggeredSoftmax = 660, kResidentQueryScale = 1.02;
    const double softmax = config.staggers != 0 ? kStaggeredSoftmax : kSoftmax;
    constexpr double kProducerPerExpandedKey = 80;
    return std::max(tensor * (config.held_slabs > 0 ? 1 : kResidentQueryScale) + softmax,
                    is_copied ? 0 : kProducerPerExpandedKey * design.block_keys);
  }
  // Each team reads every feature from shared memory, and the softmax stalls all of a block's warps at once.
  constexpr double kMmaScale = 1.5, kReadingScale = 2.2, kStalls = 700, kExpandingPerKey = 60;
  const double reading =
      features * design.block_keys * 2 / kernels::kLineBytes * config.tile_rows / kernels::kFragmentRows;
  return std::max(tensor * kMmaScale, reading * kReadingScale) +
         (kStalls + (is_copied ? 0 : kExpandingPerKey * design.block_keys)) / config.blocks_per_sm;
}

double key_bytes(const MlaProblem& problem) {
  return real(problem.keys.stored_width() * size_of(problem.stored_type()));
}

/// For writing a piece's partial result and reading it again.
double piece_us(const MlaProblem& problem, const Hardware& hardware) {
  return 2 * real(problem.sequence_rows() * problem.keys.latent * sizeof(float)) /
         (kL2Speed * hardware.memory_bytes_per_us);
}

void plan_merge(Workload& work, const MlaProblem& problem, const Hardware& hardware) {
  constexpr std::int64_t kSeveralPieces = 3, kManyPieces = 24, kBlocksPerSm = 8;
  const kernels::KeySchedule& schedule = work.schedule;
  const std::int64_t pieces = schedule.splits > 0 ? schedule.splits : schedule.parts / schedule.sequences;
  work.merge = pieces < kSeveralPieces ? 0 : pieces < kManyPieces ? 1 : 2;
  const MergeShape& shape = kMergeShapes.at(work.merge);
  const std::int64_t units =
      problem.sequence_rows() * ceil_div(problem.keys.latent, shape.runs * kernels::kMergeRunColumns);
  const std::int64_t most =
      problem.max_sms > 0 ? std::min(problem.max_sms, hardware.sms) : hardware.sms * kBlocksPerSm;
  work.merge_blocks_per_sequence = std::clamp<std::int64_t>(
      most / schedule.sequences, 1, ceil_div(units, shape.shares_pieces != 0 ? 1 : kernels::kMergeWarps));
  work.merge_blocks = std::min<std::int64_t>(schedule.sequences, most) * work.merge_blocks_per_sequence;
}

}  // namespace

Workload share_out(const MlaProblem& problem, const Hardware& hardware, const Design& design) {
  const std::int64_t splits = problem.fixed_splits();
  const std::int64_t blocks = std::max<std::int64_t>(ceil_div(problem.capacity(), design.block_keys), 1);
  const std::int64_t parts =
      std::min<std::int64_t>(design.most_parts, problem.sequences() * (splits > 0 ? splits : blocks));
  const double turns = real(design.tiles) / design.tile_lanes;
  const double computing =
      block_clocks(problem, hardware, design) * design.config.blocks_per_sm / hardware.clock_mhz;
  const double block_us = turns * computing;

  Workload work{};
  const bool may_cut = splits > 1 || (splits == 0 && parts > 1 && blocks > 1);
  work.schedule = {.sequences = static_cast<std::uint32_t>(problem.sequences()),
                   .capacity = static_cast<std::uint32_t>(problem.capacity()),
                   .parts = static_cast<std::uint32_t>(parts),
                   .splits = static_cast<std::uint32_t>(may_cut ? splits : 1),
                   .sequence_cost = kSequenceBlocks,
                   .splitting_cost = static_cast<std::uint32_t>(
                       (kMergeUs + 2 * real(parts) * piece_us(problem, hardware)) / block_us / 2),
                   .piece_cost = static_cast<float>(piece_us(problem, hardware) / block_us)};
  if (!may_cut) return work;
  work.slots = splits > 0 ? problem.sequences() * splits : 2 * parts;
  plan_merge(work, problem, hardware);
  return work;
}

Estimate estimate(const MlaProblem& problem, const Hardware& hardware, const Design& design,
                  const Workload& work) {
  const Config& config = design.config;
  const kernels::KeySchedule& schedule = work.schedule;
  const double sequences = schedule.sequences;
  const double blocks = real(ceil_div(problem.length, design.block_keys));
  const double pieces = schedule.splits > 0 ? sequences * schedule.splits : sequences + schedule.parts - 1;
  const double rounds = std::ceil(pieces / schedule.parts);
  const double share = schedule.splits > 0 ? rounds * std::ceil(blocks / schedule.splits)
                                           : std::ceil(sequences * blocks / schedule.parts);
  const double turns = real(design.tiles) / design.tile_lanes;
  const double block_us = block_clocks(problem, hardware, design) * config.blocks_per_sm / hardware.clock_mhz;

  // Tiles that run side by side find each other's keys in L2. A short ring leaves memory idle at times.
  constexpr double kShortRingBytes = 1000, kThreadLoadScale = 1.015, kStaggerScale = 1.17, kSharedRead = 0.08;
  const double bytes = sequences * problem.length * key_bytes(problem);
  const double reads = std::max<double>(problem.keys.kv_heads, turns);
  const double shared_reads = std::max(real(design.tiles) / config.cluster - reads, 0.0);
  const double in_flight =
      (config.stages - 1) * config.blocks_per_sm * design.block_keys * key_bytes(problem);
  Estimate time{};
  time.arithmetic = share * turns * block_us;
  time.memory = bytes * (reads + kSharedRead * shared_reads) / hardware.memory_bytes_per_us *
                (1 + kShortRingBytes / in_flight) * (design.box_keys > 0 ? 1 : kThreadLoadScale) *
                (config.staggers != 0 ? kStaggerScale : 1);
  time.ends = kStartUs + block_us +
              rounds * turns * (kPieceClocks + kPieceClocksPerRow * config.tile_rows) / hardware.clock_mhz;
  time.merge =
      work.slots > 0 ? kMergeUs + std::min(pieces, real(work.slots)) * piece_us(problem, hardware) : 0;
  constexpr double kOverlap = 6;
  time.total = std::pow(std::pow(time.arithmetic, kOverlap) + std::pow(time.memory, kOverlap), 1 / kOverlap) +
               time.ends + time.merge;
  return time;
}

}  // namespace jitgemm::ops::mla
