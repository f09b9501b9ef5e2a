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

/// Through the workspace. Of a set of pieces, the last warp to arrive adds them in their order, so nobody
/// ever waits. One SM would take long to read very many. So where adds_in_rounds() allows, a set has
/// Schedule::fan_in at most, and the sets' totals are the pieces of another round. With a fan-in of 3, the
/// sets of eight workers are {0, 1, 2}, {3, 4, 5} and {6, 7}, and then {0, 3, 6}: a total takes its first
/// piece's place.
///
/// A worker has `kWarps` warps. A lane loads as many pieces at once as make `kChunksAtOnce`, or else one.
template <class Sums, int kWarps, int kChunksAtOnce>
class WorkspaceReduction {
 public:
  /// `warp` counts within the worker. Returns whether it holds the total.
  JITGEMM_DEVICE static bool run(Sums& sums, const GemmParams& params, const WorkItem& item,
                                 std::uint32_t worker, std::uint32_t warp) {
    std::uint32_t own = worker - item.first_worker, last = item.pieces - 1;
    // In stream-K a tile's start ends one worker's share, long after the rest has begun the next one's.
    const bool expects_last = own == 0 && last == 1 && item.blocks < params.schedule.blocks_per_worker.value;
    if constexpr (!adds_in_rounds(Sums::kValues)) {
      return last == 0 ||
             WorkspaceReduction(params, item.first_worker, warp, 0, 1, last).join(sums, own, expects_last);
    }
    const Divisor& fan_in = params.schedule.fan_in;
#pragma unroll 1
    for (std::uint32_t stride = 1; last > 0; stride *= fan_in.value) {
      const auto [set, own_in_set] = fan_in.divide(own);
      const std::uint32_t first = own - own_in_set;
      const WorkspaceReduction pieces{
          params, item.first_worker, warp, first, stride, std::min(last - first, fan_in.value - 1)};
      if (pieces.last_ > 0 && !pieces.join(sums, own_in_set, expects_last)) return false;
      own = set;
      last = fan_in.divide(last).quotient;
    }
    return true;
  }

 private:
  using Spilled = SpilledSums<Sums>;

  JITGEMM_DEVICE WorkspaceReduction(const GemmParams& params, std::uint32_t first_worker, std::uint32_t warp,
                                    std::uint32_t first, std::uint32_t stride, std::uint32_t last)
      : params_(params),
        first_worker_(first_worker),
        warp_(warp),
        first_(first),
        stride_(stride),
        last_(last) {}

  /// The first of the workers whose sums are in one of the set's pieces.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t worker_of(std::uint32_t piece) const {
    return first_worker_ + (first_ + piece) * stride_;
  }

  /// A worker begins at most one tile that it does not finish, and joins at most one that it did not begin.
  /// So two slots for each are enough.
  [[nodiscard]] JITGEMM_DEVICE Words<4>* slot_of(std::uint32_t piece) const {
    const std::uint32_t slot = 2 * worker_of(piece) + (first_ + piece == 0 ? 1 : 0);
    return static_cast<Words<4>*>(params_.partial_sums) +
           ((slot * kWarps + warp_) * Spilled::kChunks * kWarpThreads + lane_index());
  }

  /// Returns whether this warp was the last, and now holds the set's total.
  JITGEMM_DEVICE bool join(Sums& sums, std::uint32_t own, bool expects_last) const {
    // No worker stands second in two sets, so that one names the set's counter.
    std::uint32_t* counter = params_.counters + worker_of(1) * kWarps + warp_;
    const bool leader = lane_index() == 0;

    // A warp that sees that the others have arrived need not spill. But to look is another trip to L2.
    const bool known_last = expects_last && ptx::shuffle(leader ? ptx::read_counter(counter) : 0, 0) == last_;
    if (!known_last) {
      Words<4>* slot = slot_of(own);
      Spilled::spill(sums, [&](int i, Words<4> words) { ptx::store_global(slot + i * kWarpThreads, words); });
    }
    ptx::sync_warp();
    const std::uint32_t arrived = leader ? ptx::increment_counter(counter, last_) : 0;
    if (!known_last && ptx::shuffle(arrived, 0) != last_) return false;
    ptx::sync_warp();

    // The first two pieces commute, so either may start the total from its registers. Any other starts from
    // -0, which unlike +0 changes nothing that is added to it, and reads its own piece back.
    const bool starts_total = own <= 1;
#pragma unroll
    for (int i = 0; i < Sums::kValues; ++i)
      sums[i] = starts_total ? sums[i] : static_cast<typename Sums::Value>(-0.0F);
    add_pieces(sums, starts_total ? last_ : last_ + 1, starts_total ? own : last_ + 1);
    return true;
  }

  /// Adds the first `count` pieces that are not number `skipped`. A trip to L2 takes as long for several as
  /// for one.
  JITGEMM_DEVICE void add_pieces(Sums& sums, std::uint32_t count, std::uint32_t skipped) const {
    constexpr int kPiecesAtOnce = std::max(kChunksAtOnce / Spilled::kChunks, 1);
#pragma unroll 1
    for (std::uint32_t first = 0; first < count; first += kPiecesAtOnce) {
      const auto exists = [&](int piece) { return piece == 0 || first + piece < count; };
      Words<4> chunks[kPiecesAtOnce][Spilled::kChunks];
#pragma unroll
      for (int piece = 0; piece < kPiecesAtOnce; ++piece) {
        const Words<4>* slot = slot_of(first + piece + (first + piece < skipped ? 0 : 1));
#pragma unroll
        for (int i = 0; i < Spilled::kChunks; ++i)
          chunks[piece][i] = ptx::load_from_other_block(slot + i * kWarpThreads, exists(piece));
      }
#pragma unroll
      for (int piece = 0; piece < kPiecesAtOnce; ++piece) {
        if (exists(piece)) Spilled::add(sums, [&](int i) { return chunks[piece][i]; });
      }
    }
  }

  const GemmParams& params_;
  std::uint32_t first_worker_, warp_;
  /// The set's first piece among the round's, and the workers that each of those stands for.
  std::uint32_t first_, stride_;
  std::uint32_t last_;  ///< Counted from the set's first.
};

}  // namespace jitgemm::kernels
