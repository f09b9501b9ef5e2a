// Deals the tiles of a dense or batched product out to persistent workers.
#pragma once

#include "params/geometry.cuh"
#include "scheduler/expert_choice.cuh"
#include "scheduler/work.cuh"

namespace jitgemm::kernels {

/// Every role in a block walks the same items with a scheduler of its own, so they never talk about them.
template <class Config, Reading kReading = Reading::settled>
class TileScheduler {
 public:
  /// `unit` counts blocks, or teams where a block has several.
  JITGEMM_DEVICE TileScheduler(const GemmParams& params, std::uint32_t unit)
      : params_(params), worker_(unit / kClusterSize), rank_(unit % kClusterSize), next_tile_(worker_) {
    if constexpr (Config::kReduction == Reduction::workspace) {
      const Schedule& schedule = params.schedule;
      next_tile_ += schedule.shared_tiles;
      next_shared_block_ = worker_ * schedule.blocks_per_worker.value;
      end_shared_block_ = std::min(next_shared_block_ + schedule.blocks_per_worker.value,
                                   schedule.shared_tiles * depth_blocks());
    }
  }

  [[nodiscard]] JITGEMM_DEVICE bool has_next() const {
    return next_shared_block_ < end_shared_block_ || next_tile_ < params_.schedule.tiles;
  }

  /// Shared tiles come first: the workers leave them together, and then keep in step through the whole ones.
  JITGEMM_DEVICE WorkItem next() {
    std::uint32_t tile = next_tile_;
    WorkItem item{.first_block = 0, .blocks = depth_blocks(), .first_worker = worker_, .pieces = 1};
    if (next_shared_block_ < end_shared_block_) {
      tile = take_shared_blocks(item);
    } else {
      next_tile_ += params_.schedule.workers;
    }
    if constexpr (Config::kReduction == Reduction::cluster) {
      item.first_block = depth_blocks() * rank_ / kClusterSize;
      item.blocks = depth_blocks() * (rank_ + 1) / kClusterSize - item.first_block;
    }
    item.place = place_of(tile);
    if constexpr (Config::kGrouping == Grouping::depth) take_group_depth(item);
    if constexpr (Config::kGrouping >= Grouping::experts) take_expert(item);
    return item;
  }

 private:
  static constexpr int kClusterSize = kClusterSizeOf<Config>;
  static constexpr int kOutColumns = Config::kTileColumns / Config::kProducts;

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t depth_blocks() const { return depth_blocks_of<Config>(params_); }

  /// Blocks stay where they would be without groups, since that is where their scales change and where the
  /// copy engine can start. Each is one slab of the operands as the caller has them.
  JITGEMM_DEVICE void take_group_depth(WorkItem& item) const {
    constexpr std::uint32_t kBlockDepth = kLineBytes / sizeof(typename Config::Left::Element);
    const Band band = read_band(params_.group_table, item.place.batch.number);
    item.first_block = band.begin / kBlockDepth;
    item.depth_begin = band.begin % kBlockDepth;
    item.depth_end = band.end - item.first_block * kBlockDepth;
    item.blocks = band.end > band.begin ? (item.depth_end + kBlockDepth - 1) / kBlockDepth : 0;
  }

  JITGEMM_DEVICE void take_expert(WorkItem& item) const {
    auto& [slot, token, expert, unused] = item.place.batch.along;
    expert = expert_of<Config::kGrouping == Grouping::mapped_experts, kReading>(params_.expert_choice, token,
                                                                                slot);
    if (expert == params_.expert_choice.experts) expert = item.blocks = item.place.live_rows = 0;
  }

  /// Takes this worker's blocks up to the end of the tile that they start in, and returns that tile.
  JITGEMM_DEVICE std::uint32_t take_shared_blocks(WorkItem& item) {
    const Schedule& schedule = params_.schedule;
    const auto [tile, first_block] = schedule.blocks_per_tile.divide(next_shared_block_);
    const std::uint32_t tile_begin = next_shared_block_ - first_block;
    const std::uint32_t last_worker =
        schedule.blocks_per_worker.divide(tile_begin + depth_blocks() - 1).quotient;
    item.first_block = first_block;
    item.blocks = std::min(depth_blocks() - first_block, end_shared_block_ - next_shared_block_);
    item.first_worker = schedule.blocks_per_worker.divide(tile_begin).quotient;
    item.pieces = last_worker - item.first_worker + 1;
    next_shared_block_ += item.blocks;
    return tile;
  }

  [[nodiscard]] JITGEMM_DEVICE Place place_of(std::uint32_t tile) const {
    const Schedule& schedule = params_.schedule;
    Place place;
    if constexpr (Config::kBatched) {
      const auto [matrix, tile_in_matrix] = schedule.tiles_per_matrix.divide(tile);
      place.batch = BatchIndex::of(matrix, params_.batch);
      tile = tile_in_matrix;
    }
    const auto [band, tile_in_band] = schedule.tiles_per_band.divide(tile);
    const Divisor height = band == schedule.last_band ? schedule.last_band_height : schedule.band_height;
    const auto [step, row_in_band] = height.divide(tile_in_band);
    const std::uint32_t tile_row = band * schedule.band_height.value + row_in_band;
    // Every other band runs backward, and so begins with columns that are still in L2.
    const std::uint32_t tile_column = band % 2 == 0 ? step : schedule.column_tiles - 1 - step;

    // Past a ragged edge a block of a cluster may get a tile that does not exist. It still loads for its
    // peer.
    place.row = (tile_row * Config::kClusterRows + rank_ % Config::kClusterRows) * Config::kTileRows;
    place.column = (tile_column * Config::kClusterColumns + rank_ % Config::kClusterColumns) * kOutColumns;
    place.live_rows = live_extent<Config::kRows, Config::kTileRows>(params_.rows, place.row);
    place.live_columns = live_extent<Config::kColumns, kOutColumns>(params_.columns, place.column);
    return place;
  }

  const GemmParams& params_;
  std::uint32_t worker_, rank_;
  std::uint32_t next_tile_;
  std::uint32_t next_shared_block_ = 0, end_shared_block_ = 0;
};

}  // namespace jitgemm::kernels
