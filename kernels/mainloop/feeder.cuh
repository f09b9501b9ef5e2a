// The loading side of a thread of the portable skeleton.
#pragma once

#include "mainloop/block_scales.cuh"
#include "mainloop/thread_loader.cuh"
#include "scheduler/group_scheduler.cuh"

namespace jitgemm::kernels {

/// It fills the ring of a team of `kThreads`, and walks the team's items with a scheduler of its own.
/// Without Config::kLoadsAhead it stops at the end of each item, and waits for restart().
template <class Config, class LeftTile, class RightTile, int kThreads>
class Feeder {
 public:
  JITGEMM_DEVICE Feeder(const GemmParams& params, const SchedulerFor<Config>& scheduler,
                        ptx::SharedAddress ring, ptx::SharedAddress scales)
      : depth_(size_of<Config::kDepth>(params.depth)),
        scheduler_(scheduler),
        left_(params.left, params.row_tokens, thread()),
        right_(params.rights[0], params.row_tokens, thread()),
        second_right_(params.rights[1], params.row_tokens, thread()),
        scale_loader_(params, thread()),
        ring_(ring),
        scales_(scales) {}

  /// Finds what goes into the next stage. All the branching is here, so that loads and multiplications can
  /// form one straight run of code. Once the work has run out, stages are filled with zeros that nobody
  /// reads.
  JITGEMM_DEVICE void begin_stage() {
    stage_ = stage_ + 1 == Config::kStages ? 0 : stage_ + 1;
    if (blocks_left_ > 1) {
      --blocks_left_;
      scale_loader_.advance(1);
      left_.advance();
      right_.advance();
      second_right_.advance();
    } else if (!Config::kLoadsAhead || !begin_item()) {
      scale_loader_.stop();
      left_.stop();
      right_.stop();
      second_right_.stop();
    }
  }

  /// Brings the first stages into L2 while the previous kernel ends. The feeder is then of no further use.
  JITGEMM_DEVICE void prefetch(const GemmParams& params) {
#pragma unroll 1
    for (std::uint32_t stage = 0;
         stage < std::max(params.hints.early_left_stages, params.hints.early_right_stages); ++stage) {
      begin_stage();
      if (stage < params.hints.early_left_stages) left_.prefetch();
      if (stage >= params.hints.early_right_stages) continue;
      right_.prefetch();
      if constexpr (Config::kProducts > 1) second_right_.prefetch();
    }
  }

  /// Fills the ring from its first stage, which nobody may still be using, with the start of an item.
  JITGEMM_DEVICE void restart(const WorkItem& item) {
    stage_ = 0;
    seek(item);
    load_part<1>(0);
    fill<1>();
  }

  /// Starts on all the stages but one, of which `kFilled` are under way.
  template <int kFilled>
  JITGEMM_DEVICE void fill() {
#pragma unroll 1
    for (int ahead = 1 + kFilled; ahead < Config::kStages; ++ahead) {
      begin_stage();
      load_part<1>(0);
    }
  }

  template <int kParts>
  JITGEMM_DEVICE void load_part(int part) const {
    left_.template load_part<kParts>(part, left_tile());
    right_.template load_part<kParts>(part, right_tile(0));
    if constexpr (Config::kProducts > 1) second_right_.template load_part<kParts>(part, right_tile(1));
    if (part == 0) load_scales();
    if (part == kParts - 1) commit();
  }

  // The same work in its smallest units, for a Sequencer. Right's passes are one product's and then the
  // other's, and `chunks` has a place for each pass.

  JITGEMM_DEVICE static constexpr int passes(bool of_left) {
    return of_left ? LeftLoader::passes() : Config::kProducts * RightLoader::passes();
  }
  JITGEMM_DEVICE static constexpr bool is_asynchronous(bool of_left) {
    return of_left ? LeftLoader::is_asynchronous() : RightLoader::is_asynchronous();
  }

  template <bool kLeft>
  JITGEMM_DEVICE void load_passes(int first, int end, Words<4>* chunks) const {
#pragma unroll
    for (int pass = first; pass < end; ++pass) {
      if constexpr (kLeft) {
        left_.load_pass(pass, left_tile(), chunks[pass]);
      } else if (pass < RightLoader::passes()) {
        right_.load_pass(pass, right_tile(0), chunks[pass]);
      } else {
        second_right_.load_pass(pass - RightLoader::passes(), right_tile(1), chunks[pass]);
      }
    }
  }

  template <bool kLeft>
  JITGEMM_DEVICE void store_passes(int first, int end, const Words<4>* chunks) const {
#pragma unroll
    for (int pass = first; pass < end; ++pass) {
      if constexpr (kLeft) {
        left_.store_pass(pass, left_tile(), chunks[pass]);
      } else {
        right_.store_pass(pass % RightLoader::passes(), right_tile(pass / RightLoader::passes()),
                          chunks[pass]);
      }
    }
  }

  JITGEMM_DEVICE void load_scales() const {
    scale_loader_.load(scales_ + stage_ * ScaleTile<Config>::kSlabBytes);
  }

  /// Ends the stage's loads.
  JITGEMM_DEVICE static void commit() {
    if constexpr (ptx::kCapability >= 80) ptx::async_copy_commit();
  }

 private:
  /// What one product gives to the tile.
  using RightPart = OperandTile<typename Config::Right, Config::kTileColumns / Config::kProducts, 1>;
  static_assert(RightPart::kBytes * Config::kProducts == RightTile::kBytes);

  template <class Tile, int kRows, int kLength = Tile::kDepthIsContiguous ? Config::kDepth : kRows>
  using Loader = ThreadLoader<Tile, kThreads,
                              kLength != kAtRunTime && kLength % kChunkElements<typename Tile::Element> == 0>;
  using LeftLoader = Loader<LeftTile, Config::kRows>;
  using RightLoader = Loader<RightPart, Config::kColumns>;

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress left_tile() const {
    return ring_ + stage_ * (LeftTile::kBytes + RightTile::kBytes);
  }
  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress right_tile(int product) const {
    return left_tile() + LeftTile::kBytes + product * RightPart::kBytes;
  }

  JITGEMM_DEVICE static std::uint32_t thread() { return ptx::thread_index() % kThreads; }

  /// Moves to the next item that takes any stage, if there is one. Only groups make items differ in that.
  JITGEMM_DEVICE bool begin_item() {
    // The scale loader takes a stage's first slab for granted.
    if (ScaleTile<Config>::kPresent && depth_ == 0) return false;
    WorkItem item;
    do {
      if (!scheduler_.has_next()) return false;
      item = scheduler_.next();
    } while (Config::kGrouping != Grouping::none && item.blocks == 0);
    seek(item);
    return true;
  }

  JITGEMM_DEVICE void seek(const WorkItem& item) {
    const Place& place = item.place;
    scale_loader_.seek(place, item.first_block);
    blocks_left_ = item.blocks;
    const std::uint32_t first = item.first_block * Config::kTileDepth;
    left_.seek(place.batch, place.row, place.live_rows, first, depth_);
    right_.seek(place.batch, place.column, place.live_columns, first, depth_);
    second_right_.seek(place.batch, place.column, place.live_columns, first, depth_);
  }

  std::uint32_t depth_;
  SchedulerFor<Config> scheduler_;
  LeftLoader left_;
  RightLoader right_, second_right_;
  ScaleLoader<Config, 1, kThreads> scale_loader_;
  ptx::SharedAddress ring_, scales_;
  std::uint32_t stage_ = Config::kStages - 1, blocks_left_ = 0;
};

}  // namespace jitgemm::kernels
