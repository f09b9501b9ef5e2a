// Loads one operand's tiles with the copy engine.
#pragma once

#include "ptx/tma.cuh"
#include "scheduler/work.cuh"
#include "tile/operand_tile.cuh"

namespace jitgemm::kernels {

enum class Side : std::uint8_t { left, right };

/// Blocks side by side in a cluster need the same left, and blocks above each other the same right. Each
/// loads an equal part of every box's lines, for all of them.
template <class Config, class Tile, Side kSide>
class TmaLoader {
 public:
  JITGEMM_DEVICE explicit TmaLoader(const GemmParams& params)
      : params_(params),
        eviction_(streams(params.hints) ? ptx::Eviction::first : ptx::Eviction::normal),
        first_line_(ptx::block_index() % kSharingBlocks * kLinesPerBlock) {}

  /// The host encodes only the maps that some box uses.
  JITGEMM_DEVICE void prefetch_maps() const {
    if constexpr (kStopsAtEdge) {
      if (rows() >= kLinesPerBlock) ptx::prefetch_tensor_map(maps()[0]);
      if (rows() % kLinesPerBlock != 0) ptx::prefetch_tensor_map(maps()[kEdgeMap]);
    } else {
#pragma unroll
      for (int source = 0; source < kSources; ++source) ptx::prefetch_tensor_map(maps()[source]);
    }
  }

  JITGEMM_DEVICE void seek(const Place& place) {
#pragma unroll
    for (int source = 0; source < kSources; ++source)
      matrices_[source] = place.batch.offset(inputs()[source].steps.along);
    row_ = kIsLeft ? place.row : place.column;
    first_map_ = maps() + (kCutsLines && own_rows() < kLinesPerBlock ? kEdgeMap : 0);
  }

  /// What lands in each stage of this tile, from all the sharing blocks.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t stage_bytes() const {
    const int live_rows = std::min(std::max(static_cast<int>(rows() - row_), 0), Tile::kRows);
    if constexpr (kCutsLines) return live_rows * Tile::kSlabs * kLineBytes;
    if constexpr (kSkipsBoxes) return live_boxes() * kSources * Tile::kSlabs * Part::kBoxBytes;
    return kSources * inputs()->stage_bytes;
  }

  JITGEMM_DEVICE void load(std::uint32_t block, ptx::SharedAddress tile, ptx::SharedAddress barrier) const {
    for_live_boxes([&](int box) {
      const ptx::SharedAddress destination = tile + box * Part::kBoxBytes + first_line_ * kLineBytes;
      if constexpr (kSharingBlocks == 1) {
        ptx::tma_load(destination, map_of(box), origin_of(block, box), barrier, eviction_);
      } else {
        constexpr std::uint16_t kAllRanks = (1 << kSharingBlocks) - 1;
        ptx::tma_load_multicast(destination, map_of(box), origin_of(block, box), barrier, kAllRanks,
                                eviction_);
      }
    });
  }

  JITGEMM_DEVICE void prefetch(std::uint32_t block) const {
    for_live_boxes([&](int box) { ptx::tma_prefetch(map_of(box), origin_of(block, box)); });
  }

 private:
  static constexpr bool kIsLeft = kSide == Side::left;
  static constexpr int kSharingBlocks = kIsLeft ? Config::kClusterColumns : Config::kClusterRows;
  /// The tile's rows come from this many operands, in equal parts.
  static constexpr int kSources = kIsLeft ? 1 : Config::kProducts;
  static constexpr int kCompiledRows = kIsLeft ? Config::kRows : Config::kColumns;
  static constexpr int kRowsPerCluster =
      Tile::kRows / kSources * (kIsLeft ? Config::kClusterRows : Config::kClusterColumns);
  static constexpr bool kStopsAtEdge = stops_at_edge(
      Tile::kDepthIsContiguous, kSources, groups_tokens(Config::kGrouping) && kIsLeft != Config::kSwapped);
  static constexpr bool kMayBeRagged = kCompiledRows == kAtRunTime || kCompiledRows % kRowsPerCluster != 0;
  static constexpr bool kCutsLines = kMayBeRagged && kStopsAtEdge;
  /// Where lines run along the rows, a tile is several boxes side by side, of which some may hold no row.
  static constexpr bool kSkipsBoxes = kMayBeRagged && !Tile::kDepthIsContiguous;

  /// What one source gives to one slab.
  using Part = OperandTile<typename Tile::Form, Tile::kRows / kSources, 1>;
  static_assert(Part::kBytes * kSources == Tile::kSlabBytes);
  static constexpr int kBoxesPerSlab = kSources * Part::kBoxesPerSlab;
  static constexpr int kBoxes = Tile::kSlabs * kBoxesPerSlab;
  static constexpr int kLinesPerBlock = Part::kBoxLines / kSharingBlocks;

  JITGEMM_DEVICE static bool streams(const CacheHints& hints) {
    return kIsLeft ? hints.left_streams : hints.right_streams;
  }
  [[nodiscard]] JITGEMM_DEVICE const CUtensorMap* maps() const {
    return kIsLeft ? params_.left_maps : params_.right_maps;
  }
  [[nodiscard]] JITGEMM_DEVICE const InputParams* inputs() const {
    return kIsLeft ? &params_.left : params_.rights;
  }
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t rows() const {
    return size_of<kCompiledRows>(kIsLeft ? params_.rows : params_.columns);
  }

  /// The operand's rows from this block's first line on.
  [[nodiscard]] JITGEMM_DEVICE int own_rows() const { return static_cast<int>(rows() - row_ - first_line_); }

  /// Of those that one source gives to one slab.
  [[nodiscard]] JITGEMM_DEVICE int live_boxes() const {
    if constexpr (kCutsLines) return own_rows() > 0 ? 1 : 0;
    if constexpr (!kSkipsBoxes) return Part::kBoxesPerSlab;
    const std::uint32_t live_rows = rows() - std::min(row_, rows());
    return std::min<std::uint32_t>((live_rows + Tile::kLineElements - 1) / Tile::kLineElements,
                                   Part::kBoxesPerSlab);
  }

  /// Boxes of the same rows go together, since a branch for each would slow a small tile's producer.
  template <class Visit>
  JITGEMM_DEVICE void for_live_boxes(Visit visit) const {
#pragma unroll
    for (int first = 0; first < Part::kBoxesPerSlab; ++first) {
      if (first >= live_boxes()) return;
#pragma unroll
      for (int box = first; box < kBoxes; box += Part::kBoxesPerSlab) visit(box);
    }
  }

  JITGEMM_DEVICE static constexpr int source_of(int box) { return box / Part::kBoxesPerSlab % kSources; }

  [[nodiscard]] JITGEMM_DEVICE const CUtensorMap& map_of(int box) const { return first_map_[source_of(box)]; }

  [[nodiscard]] JITGEMM_DEVICE ptx::BoxOrigin origin_of(std::uint32_t block, int box) const {
    const std::uint32_t depth = block * Tile::kDepth + box / kBoxesPerSlab * Tile::kSlabDepth;
    const std::uint32_t matrix = matrices_[source_of(box)];
    if constexpr (Tile::kDepthIsContiguous) return {depth, row_ + first_line_, matrix};
    return {row_ + box % Part::kBoxesPerSlab * Tile::kLineElements, depth + first_line_, matrix};
  }

  const GemmParams& params_;
  const CUtensorMap* first_map_ = nullptr;
  ptx::Eviction eviction_;
  std::uint32_t first_line_;
  std::uint32_t matrices_[kSources] = {}, row_ = 0;
};

}  // namespace jitgemm::kernels
