// The epilogue's first step: adds up the parts of a tile whose depth was split between blocks.
//
// The same warp of each block holds the same part of the tile, so each warp settles its part with its twins
// alone. The order of the additions depends only on the schedule, never on timing, so results repeat bit for
// bit.
#pragma once

#include "ptx/cluster.cuh"
#include "ptx/global.cuh"
#include "scheduler/work.cuh"
#include "std/bit.cuh"
#include "tile/convert.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// A fragment in memory: chunk after chunk of four sums, each with the 32 lanes side by side.
template <class Sums>
struct SpilledSums {
  static constexpr int kChunks = Sums::kValues / 4;
  static constexpr int kChunkStrideBytes = kWarpThreads * kChunkBytes;
  static constexpr int kBytes = kChunks * kChunkStrideBytes;
  using Chunk = Packet<typename Sums::Value, 4>;

  /// Calls `write(chunk index, words)` for each of this lane's chunks.
  template <class Write>
  JITGEMM_DEVICE static void spill(Sums& sums, Write write) {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      Words<4> words;
#pragma unroll
      for (int j = 0; j < 4; ++j) words.values[j] = bits_of(sums[4 * i + j]);
      write(i, words);
    }
  }

  /// Adds `read(chunk index)` for each of this lane's chunks.
  template <class Read>
  JITGEMM_DEVICE static void add(Sums& sums, Read read) {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const auto chunk = std::bit_cast<Chunk>(read(i));
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[4 * i + j] += chunk.values[j];
    }
  }
};

/// Through the shared memory of a cluster of `kSplits` blocks, where `scratch` has room for every warp's
/// fragment. The blocks own the warps' parts in turn. Returns whether this warp owns its part, and so holds
/// its total. Every thread that is still running must call it, and no block may end before its peers have
/// left it.
template <int kSplits, class Sums>
JITGEMM_DEVICE bool reduce_in_cluster(Sums& sums, bool live, std::uint32_t warp, std::uint32_t rank,
                                      ptx::SharedAddress scratch) {
  using Spilled = SpilledSums<Sums>;
  const ptx::SharedAddress spilled = scratch + warp * Spilled::kBytes + lane_index() * kChunkBytes;
  const bool owns = rank == warp % kSplits;
  if (live && !owns) {
    Spilled::spill(sums, [&](int i, Words<4> words) {
      ptx::store_shared(spilled + i * Spilled::kChunkStrideBytes, words);
    });
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
  if (!live || !owns) return false;

  constexpr int kPeersAtOnce = std::max(16 / Spilled::kChunks, 1);
#pragma unroll kPeersAtOnce
  for (std::uint32_t peer = 1; peer < kSplits; ++peer) {
    const ptx::ClusterAddress theirs = ptx::in_block(spilled, (rank + peer) % kSplits);
    Spilled::add(sums, [&](int i) { return ptx::load_cluster(theirs, i * Spilled::kChunkStrideBytes); });
  }
  return true;
}

/// Through the workspace. The last warp to arrive adds the pieces in their order, so nobody ever waits.
/// A worker has `kWarps` warps, of which this is number `warp`. Returns whether this warp holds the total.
template <int kWarps, class Sums>
JITGEMM_DEVICE bool reduce_in_workspace(Sums& sums, const GemmParams& params, const WorkItem& item,
                                        std::uint32_t worker, std::uint32_t warp) {
  using Spilled = SpilledSums<Sums>;
  if (item.pieces == 1) return true;

  // A worker begins at most one tile that it does not finish, and joins at most one that it did not begin. So
  // two slots for each worker are enough, and a tile's first worker names its counter.
  const auto slot_of = [&](std::uint32_t piece) {
    const std::uint32_t slot = 2 * (item.first_worker + piece) + (piece == 0 ? 1 : 0);
    return static_cast<Words<4>*>(params.partial_sums) +
           ((slot * kWarps + warp) * Spilled::kChunks * kWarpThreads + lane_index());
  };
  std::uint32_t* counter = params.counters + item.first_worker * kWarps + warp;
  const std::uint32_t own = worker - item.first_worker;
  const std::uint32_t last = item.pieces - 1;
  const bool leader = lane_index() == 0;

  // The first two pieces commute, so either may start the total from its registers. If it can see that all
  // the others have arrived, as is usual in stream-K, it need not spill at all.
  const bool starts_total = own <= 1;
  const bool known_last = starts_total && ptx::shuffle(leader ? ptx::read_counter(counter) : 0, 0) == last;
  if (!known_last) {
    Words<4>* slot = slot_of(own);
    Spilled::spill(sums, [&](int i, Words<4> words) { ptx::store_global(slot + i * kWarpThreads, words); });
  }
  ptx::sync_warp();
  const std::uint32_t arrived = leader ? ptx::increment_counter(counter, last) : 0;
  if (!known_last && ptx::shuffle(arrived, 0) != last) return false;
  ptx::sync_warp();

  // Any other starts from -0, which unlike +0 changes nothing that is added to it, and reads its own piece
  // back.
#pragma unroll
  for (int i = 0; i < Sums::kValues; ++i)
    sums[i] = starts_total ? sums[i] : static_cast<typename Sums::Value>(-0.0F);
  const std::uint32_t skipped = starts_total ? own : item.pieces;
  const std::uint32_t count = starts_total ? last : item.pieces;
  constexpr int kPiecesAtOnce = std::max(16 / Spilled::kChunks, 1);
#pragma unroll kPiecesAtOnce
  for (std::uint32_t i = 0; i < count; ++i) {
    const Words<4>* slot = slot_of(i < skipped ? i : i + 1);
    Spilled::add(sums, [&](int chunk) { return ptx::load_from_other_block(slot + chunk * kWarpThreads); });
  }
  return true;
}

}  // namespace jitgemm::kernels
