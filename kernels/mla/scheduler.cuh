// Shares out the sequences' keys, from lengths that only the device knows.
//
// Laid end to end, the sequences' costs form a line, which is cut into equal shares. Each warp that needs to
// know works out its own share from all the lengths. That takes less time than another launch would.
#pragma once

#include "mla/rows.cuh"
#include "ptx/warp.cuh"
#include "tile/reading.cuh"
#include "tile/running_total.cuh"

namespace jitgemm::kernels {

/// The slot of a piece that is its whole sequence, and so goes straight to the output.
constexpr std::uint32_t kNoSlot = ~0U;

/// Some blocks of a sequence's keys.
struct Piece {
  std::uint32_t sequence, length;
  std::uint32_t first_block, blocks;
  std::uint32_t slot;
};

/// Config::kTileLanes blocks in a row form a part. They walk the same pieces, each for its own tiles of rows.
template <class Config, Reading kReading = Reading::settled>
class KeyScheduler {
 public:
  /// The whole warp calls it.
  JITGEMM_DEVICE explicit KeyScheduler(const MlaParams& params)
      : params_(params), splits_(params.schedule.splits), next_(part()) {
    if (splits_ == 0) find_share();
  }

  JITGEMM_DEVICE static std::uint32_t first_tile() { return ptx::block_index() % Config::kTileLanes; }

  /// False once there is none.
  JITGEMM_DEVICE bool next(Piece& piece) { return splits_ == 0 ? next_of_share(piece) : next_in_turn(piece); }

 private:
  JITGEMM_DEVICE static std::uint32_t part() { return ptx::block_index() / Config::kTileLanes; }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t length_of(std::uint32_t sequence) const {
    const std::uint32_t capacity = params_.schedule.capacity;
    if (Config::kSparse && params_.lengths.data == nullptr) return capacity;
    const auto* length =
        element_of<const std::int32_t>(params_.lengths, sequence / Row<Config>::kSequencesPerBatch);
    return std::min<std::uint32_t>(
        std::max(read_word<kReading>(length, sequence < params_.schedule.sequences), 0), capacity);
  }

  JITGEMM_DEVICE static std::uint32_t blocks_of(std::uint32_t length) {
    return (length + Config::kBlockKeys - 1) / Config::kBlockKeys;
  }

  /// Even an empty sequence takes up room on the line, since somebody must write its zeros.
  JITGEMM_DEVICE static std::uint32_t extent_of(std::uint32_t length) {
    return std::max(blocks_of(length), 1U);
  }

  /// Calls `visit(sequence, extent)` for this lane's run of the sequences, with a few loads under way at
  /// once.
  template <class Visit>
  JITGEMM_DEVICE void for_own_sequences(Visit visit) const {
    constexpr std::uint32_t kAtOnce = 4;
    const std::uint32_t sequences = params_.schedule.sequences;
    const std::uint32_t run = (sequences + kWarpThreads - 1) / kWarpThreads;
    const std::uint32_t end = std::min((lane_index() + 1) * run, sequences);
#pragma unroll 1
    for (std::uint32_t first = lane_index() * run; first < end; first += kAtOnce) {
      std::uint32_t lengths[kAtOnce];
#pragma unroll
      for (std::uint32_t i = 0; i < kAtOnce; ++i) lengths[i] = length_of(first + i);
#pragma unroll
      for (std::uint32_t i = 0; i < kAtOnce; ++i) {
        if (first + i < end) visit(first + i, extent_of(lengths[i]));
      }
    }
  }

  JITGEMM_DEVICE void find_share() {
    const KeySchedule& schedule = params_.schedule;
    std::uint32_t own_cost = 0, longest = 0;
    for_own_sequences([&](std::uint32_t /*sequence*/, std::uint32_t extent) {
      own_cost += extent + schedule.sequence_cost;
      longest = std::max(longest, extent);
    });
    const std::uint32_t own_end = running_total_in_warp(own_cost);
    const std::uint32_t total = ptx::shuffle(own_end, kWarpThreads - 1) - schedule.sequence_cost;

    // Smaller shares take less time, but make more pieces to write and read. The two meet at this root.
    share_ = (total + schedule.parts - 1) / schedule.parts;
#pragma unroll 1
    while (static_cast<float>(share_) * static_cast<float>(share_) <
           static_cast<float>(total) * schedule.piece_cost)
      ++share_;

    const std::uint32_t rounds = (schedule.sequences + schedule.parts - 1) / schedule.parts;
    if (rounds * (ptx::reduce_max(longest) + schedule.sequence_cost) <=
        share_ + schedule.sequence_cost + schedule.splitting_cost) {
      splits_ = 1;
      return;
    }

    std::uint32_t position = own_end - own_cost, passed = 0, passed_cost = 0;
    for_own_sequences([&](std::uint32_t sequence, std::uint32_t extent) {
      const bool ends_earlier = position + extent <= part() * share_;
      position += extent + schedule.sequence_cost;
      passed = ends_earlier ? sequence + 1 : passed;
      passed_cost = ends_earlier ? position : passed_cost;
    });
    next_ = ptx::reduce_max(passed);
    position_ = ptx::reduce_max(passed_cost);
  }

  /// A share continues at most one sequence, and leaves at most one unfinished. Each has a slot.
  JITGEMM_DEVICE bool next_of_share(Piece& piece) {
    const std::uint32_t share_begin = part() * share_, share_end = share_begin + share_;
    if (next_ >= params_.schedule.sequences || position_ >= share_end) return false;
    piece.sequence = next_++;
    piece.length = ptx::shuffle(length_of(piece.sequence), 0);
    const std::uint32_t end = position_ + extent_of(piece.length);
    piece.first_block = std::max(position_, share_begin) - position_;
    piece.blocks = std::min(blocks_of(piece.length), share_end - position_) - piece.first_block;
    piece.slot = piece.first_block > 0 ? part() : end > share_end ? params_.schedule.parts + part() : kNoSlot;
    if (piece.first_block == 0) record(piece, (end - 1) / share_ - part() + 1, part());
    position_ = end + params_.schedule.sequence_cost;
    return true;
  }

  /// Parts take turns with pieces that depend on nothing but their own sequence's length.
  JITGEMM_DEVICE bool next_in_turn(Piece& piece) {
#pragma unroll 1
    while (next_ < params_.schedule.sequences * splits_) {
      const std::uint32_t slot = next_;
      next_ += params_.schedule.parts;
      piece.sequence = slot / splits_;
      piece.length = ptx::shuffle(length_of(piece.sequence), 0);
      const std::uint32_t number = slot % splits_, count = std::min(splits_, extent_of(piece.length));
      if (number >= count) continue;
      const std::uint32_t each = blocks_of(piece.length) / count, longer = blocks_of(piece.length) % count;
      piece.first_block = number * each + std::min(number, longer);
      piece.blocks = each + (number < longer ? 1 : 0);
      piece.slot = count > 1 ? slot : kNoSlot;
      if (number == 0) record(piece, count, slot);
      return true;
    }
    return false;
  }

  /// Tells the merge about the sequence that `first` begins.
  JITGEMM_DEVICE void record(const Piece& first, std::uint32_t count, std::uint32_t others) const {
    if constexpr (kReading == Reading::guessing) return;
    Pieces* const all = params_.output.pieces;
    ptx::store_global(all + first.sequence, Pieces{count, first.slot, others},
                      all != nullptr && first_tile() == 0 && ptx::thread_index() == 0);
  }

  const MlaParams& params_;
  std::uint32_t splits_;
  std::uint32_t next_;  ///< A sequence of the share, or a piece's turn.
  std::uint32_t share_ = 0, position_ = 0;
};

}  // namespace jitgemm::kernels
