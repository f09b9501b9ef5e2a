// Deals out the tiles of a product whose tokens fall into groups.
#pragma once

#include "ptx/thread.cuh"
#include "scheduler/tile_scheduler.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

/// Tiles are numbered slot by slot, and within a band they run along the tokens first, so that a group's
/// weights are read by many workers at once. It reads the table, so it comes after the wait for the previous
/// kernel.
template <class Config>
class GroupTiles {
 public:
  JITGEMM_DEVICE GroupTiles(const GemmParams& params, std::uint32_t unit)
      : GroupTiles(params, unit, ptx::load_global(&params.group_table->slots)) {}

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t count() const { return count_; }

  [[nodiscard]] JITGEMM_DEVICE WorkItem item(std::uint32_t tile) const {
    return item_in(read_band(params_.group_table, tile / feature_tiles()), tile);
  }

  /// Whatever the groups' sizes, the first groups' weights are wanted first. So before there is a table, each
  /// worker supposes that they have one slot each.
  JITGEMM_DEVICE static WorkItem guess_first_item(const GemmParams& params, std::uint32_t unit) {
    const GroupTiles tiles(params, unit, 0);
    const std::uint32_t tile = unit / kClusterSizeOf<Config>, slot = tile / tiles.feature_tiles();
    return tiles.item_in({.group = slot, .used_end = 1, .first_slot = slot, .height = 1}, tile);
  }

 private:
  JITGEMM_DEVICE GroupTiles(const GemmParams& params, std::uint32_t unit, std::uint32_t slots)
      : params_(params), rank_(unit % kClusterSizeOf<Config>), count_(slots * feature_tiles()) {}

  [[nodiscard]] JITGEMM_DEVICE WorkItem item_in(const Band& band, std::uint32_t tile) const {
    const std::uint32_t tile_in_band = tile - band.first_slot * feature_tiles();
    const std::uint32_t slot_begin = band.begin + tile_in_band % band.height * kTokenBlocks * kTileTokens;
    const std::uint32_t token = slot_begin + rank_ % kTokenBlocks * kTileTokens;
    const std::uint32_t feature =
        (tile_in_band / band.height * kFeatureBlocks + rank_ % kFeatureBlocks) * kTileFeatures;
    const int live_tokens = std::min(static_cast<int>(band.end - token), kTileTokens);
    const int live_features = live_extent<kFeatures, kTileFeatures>(features(), feature);
    const BatchIndex group{.along = {band.group}, .number = band.group};
    return {.place = kSwapped ? Place{group, feature, token, live_features, live_tokens}
                              : Place{group, token, feature, live_tokens, live_features},
            .first_block = 0,
            // A slot of nothing but padding needs no product.
            .blocks = slot_begin < band.used_end ? depth_blocks_of<Config>(params_) : 0,
            .used_tokens = static_cast<int>(band.used_end - token)};
  }

  // Features are the output's other axis.
  static constexpr bool kSwapped = Config::kSwapped;
  static constexpr int kFeatures = kSwapped ? Config::kRows : Config::kColumns;
  static constexpr int kTileTokens = kSwapped ? Config::kTileColumns : Config::kTileRows;
  static constexpr int kTileFeatures =
      kSwapped ? Config::kTileRows : Config::kTileColumns / Config::kProducts;
  static constexpr int kTokenBlocks = kSwapped ? Config::kClusterColumns : Config::kClusterRows;
  static constexpr int kFeatureBlocks = kSwapped ? Config::kClusterRows : Config::kClusterColumns;

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t features() const {
    return size_of<kFeatures>(kSwapped ? params_.rows : params_.columns);
  }
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t feature_tiles() const {
    return (features() + kFeatureBlocks * kTileFeatures - 1) / (kFeatureBlocks * kTileFeatures);
  }

  const GemmParams& params_;
  std::uint32_t rank_, count_;
};

/// Workers take the tiles in turn.
template <class Config>
class GroupScheduler {
 public:
  JITGEMM_DEVICE GroupScheduler(const GemmParams& params, std::uint32_t unit)
      : params_(params), tiles_(params, unit), next_tile_(unit / kClusterSizeOf<Config>) {}

  [[nodiscard]] JITGEMM_DEVICE bool has_next() const { return next_tile_ < tiles_.count(); }

  JITGEMM_DEVICE WorkItem next() {
    const WorkItem item = tiles_.item(next_tile_);
    next_tile_ += params_.schedule.workers;
    return item;
  }

 private:
  const GemmParams& params_;
  GroupTiles<Config> tiles_;
  std::uint32_t next_tile_;
};

template <class Config>
using SchedulerFor =
    std::conditional_t<groups_tokens(Config::kGrouping), GroupScheduler<Config>, TileScheduler<Config>>;

}  // namespace jitgemm::kernels
