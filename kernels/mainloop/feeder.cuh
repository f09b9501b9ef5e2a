// The loading side of a thread of the portable skeleton.
#pragma once

#include "mainloop/block_scales.cuh"
#include "mainloop/thread_loader.cuh"
#include "scheduler/group_scheduler.cuh"

namespace jitgemm::kernels {

/// It fills the ring of a team of `kThreads`, and walks the team's items with a scheduler of its own.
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
    } else if (!begin_item()) {
      scale_loader_.stop();
      left_.stop();
      right_.stop();
      second_right_.stop();
    }
  }

  template <int kParts>
  JITGEMM_DEVICE void load_part(int part) const {
    const ptx::SharedAddress tiles = ring_ + stage_ * (LeftTile::kBytes + RightTile::kBytes);
    left_.template load_part<kParts>(part, tiles);
    right_.template load_part<kParts>(part, tiles + LeftTile::kBytes);
    if constexpr (Config::kProducts > 1)
      second_right_.template load_part<kParts>(part, tiles + LeftTile::kBytes + RightPart::kBytes);
    if (part == 0) scale_loader_.load(scales_ + stage_ * ScaleTile<Config>::kSlabBytes);
    if constexpr (ptx::kCapability >= 80) {
      if (part == kParts - 1) ptx::async_copy_commit();
    }
  }

 private:
  /// What one product gives to the tile.
  using RightPart = OperandTile<typename Config::Right, Config::kTileColumns / Config::kProducts, 1>;
  static_assert(RightPart::kBytes * Config::kProducts == RightTile::kBytes);

  template <class Tile, int kRows, int kLength = Tile::kDepthIsContiguous ? Config::kDepth : kRows>
  using Loader = ThreadLoader<Tile, kThreads,
                              kLength != kAtRunTime && kLength % kChunkElements<typename Tile::Element> == 0>;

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
    const Place& place = item.place;
    scale_loader_.seek(place, item.first_block);
    blocks_left_ = item.blocks;
    const std::uint32_t first = item.first_block * Config::kTileDepth;
    left_.seek(place.batch, place.row, place.live_rows, first, depth_);
    right_.seek(place.batch, place.column, place.live_columns, first, depth_);
    second_right_.seek(place.batch, place.column, place.live_columns, first, depth_);
    return true;
  }

  std::uint32_t depth_;
  SchedulerFor<Config> scheduler_;
  Loader<LeftTile, Config::kRows> left_;
  Loader<RightPart, Config::kColumns> right_, second_right_;
  ScaleLoader<Config, 1, kThreads> scale_loader_;
  ptx::SharedAddress ring_, scales_;
  std::uint32_t stage_ = Config::kStages - 1, blocks_left_ = 0;
};

}  // namespace jitgemm::kernels
