// Block scales on their way from the caller's arrays, through shared memory, to the sums.
//
// They travel with the stages. A slab of an 8-bit type is as deep as a scale's block, so each slab has its
// own: first left's and then right's, as floats, whatever their type and strides were.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/math.cuh"
#include "scheduler/work.cuh"
#include "tile/convert.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

template <class Config>
struct ScaleTile {
  using Left = typename Config::LeftScales;
  using Right = typename Config::RightScales;
  static constexpr bool kPresent = Left::kPresent || Right::kPresent;
  /// A wgmma yields 64 rows even from a lower tile.
  static constexpr int kLeftBytes = scale_bytes(std::max(Config::kTileRows, kWgmmaRows), Left::kRun);
  static constexpr int kSlabBytes = kLeftBytes + scale_bytes(Config::kTileColumns, Right::kRun);
};

/// `kThreads` threads bring in the scales of one item after another.
template <class Config, int kThreads>
class ScaleLoader {
 public:
  JITGEMM_DEVICE ScaleLoader(const GemmParams& params, std::uint32_t thread)
      : params_(params), thread_(thread) {}

  /// Loads, or starts to load, the scales of slab number `slab` of the depth. Those that do not exist are
  /// zero.
  JITGEMM_DEVICE void load(const Place& place, std::uint32_t slab, ptx::SharedAddress destination) const {
    if constexpr (Tile::Left::kPresent) {
      load_side<typename Tile::Left, Config::kTileRows>(params_.left.scales, place.batch, place.row,
                                                        place.live_rows, slab, destination);
    }
    if constexpr (Tile::Right::kPresent) {
      constexpr int kColumns = Config::kTileColumns / Config::kProducts;
#pragma unroll
      for (int product = 0; product < Config::kProducts; ++product) {
        load_side<typename Tile::Right, kColumns>(
            params_.rights[product].scales, place.batch, place.column, place.live_columns, slab,
            destination + Tile::kLeftBytes + product * kColumns / Tile::Right::kRun * sizeof(float));
      }
    }
  }

 private:
  using Tile = ScaleTile<Config>;

  template <class Scales, int kRows>
  JITGEMM_DEVICE void load_side(const View& view, const BatchIndex& batch, std::uint32_t first_row,
                                int live_rows, std::uint32_t slab, ptx::SharedAddress destination) const {
    using Element = typename Scales::Element;
    constexpr int kCount = kRows / Scales::kRun;
    const MatrixPointer<Form<Element, Layout::strided>> column(view, batch, 0, slab);
    const bool slab_exists = slab * kScaleBlock < size_of<Config::kDepth>(params_.depth);
#pragma unroll
    for (int first = 0; first < kCount; first += kThreads) {
      const std::uint32_t index = first + thread_;
      if (first + kThreads > kCount && index >= kCount) break;
      const std::uint32_t row = index * Scales::kRun;
      const Element* source = column.at((first_row + row) / Scales::kBlock, 0);
      const bool exists = slab_exists && static_cast<int>(row) < live_rows;
      if constexpr (std::is_same_v<Element, float> && ptx::kCapability >= 80) {
        ptx::async_copy<sizeof(float)>(destination + index * sizeof(float), source,
                                       exists ? sizeof(float) : 0);
      } else {
        ptx::store_shared(destination + index * sizeof(float), widen(ptx::load_global(source, exists)));
      }
    }
  }

  const GemmParams& params_;
  std::uint32_t thread_;
};

/// The scales that one lane needs for a Piece: a Fragment that is summed over one slab by itself.
template <class Config, class Piece>
class PieceScales {
 public:
  /// The warp's fragment starts at `warp_row` and `warp_column` of the tile, and the piece that many rows and
  /// columns into the fragment.
  JITGEMM_DEVICE PieceScales(ptx::SharedAddress slab, std::uint32_t warp_row, std::uint32_t warp_column,
                             int rows_on, int columns_on) {
    if constexpr (Left::kPresent) {
      const ptx::SharedAddress own = slab + (warp_row + Piece::lane_row()) / Left::kRun * sizeof(float);
#pragma unroll
      for (int cell = 0; cell < Piece::kCellRows; ++cell) {
        const int index = (rows_on + Piece::row_of(cell)) / Left::kRun;
        const bool is_new = cell == 0 || index != (rows_on + Piece::row_of(cell - 1)) / Left::kRun;
        rows_[cell] = is_new ? ptx::load_shared<float>(own + index * sizeof(float)) : rows_[cell - 1];
      }
    }
    if constexpr (Right::kPresent) {
      const std::uint32_t own_index =
          Right::kRun == 1 ? warp_column + Piece::lane_column() : warp_column / Right::kRun;
      const ptx::SharedAddress own = slab + ScaleTile<Config>::kLeftBytes + own_index * sizeof(float);
#pragma unroll
      for (int cell = 0; cell < Piece::kCellColumns; ++cell) {
        const int column = columns_on + cell * kCellSize;
        const ptx::SharedAddress address = own + column / Right::kRun * sizeof(float);
        if constexpr (Right::kRun == 1) {
          columns_[cell] = ptx::load_shared<Packet<float, 2>>(address);
        } else {
          const bool is_new = cell == 0 || column % Right::kRun == 0;
          const float scale = is_new ? ptx::load_shared<float>(address) : columns_[cell - 1].values[0];
          columns_[cell] = {{scale, scale}};
        }
      }
    }
  }

  /// Promotes the piece: scales it, and adds it to its part of the totals in ordinary arithmetic.
  template <class Totals>
  JITGEMM_DEVICE void promote(Piece& piece, Totals& totals, int first_cell_row, int first_cell_column) const {
#pragma unroll
    for (int column = 0; column < Piece::kCellColumns; ++column) {
#pragma unroll
      for (int row = 0; row < Piece::kCellRows; ++row) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
          auto& total = totals.at(first_cell_row + row, first_cell_column + column, side);
          if constexpr (ScaleTile<Config>::kPresent) {
            total = ptx::multiply_add(scale_at(row, column, side), widen(piece.at(row, column, side)), total);
          } else {
            total += piece.at(row, column, side);
          }
        }
      }
    }
  }

 private:
  using Left = typename Config::LeftScales;
  using Right = typename Config::RightScales;

  /// The compiler works out each distinct product once.
  [[nodiscard]] JITGEMM_DEVICE float scale_at(int row, int column, int side) const {
    if constexpr (!Right::kPresent) return rows_[row];
    if constexpr (!Left::kPresent) return columns_[column].values[side];
    return ptx::multiply(rows_[row], columns_[column].values[side]);
  }

  float rows_[Piece::kCellRows];
  Packet<float, 2> columns_[Piece::kCellColumns];
};

/// The type of a kernel's sums once all the depth is in them.
template <class Config>
using TotalOf = std::conditional_t<ScaleTile<Config>::kPresent, float, SumOf<typename Config::Left::Element>>;

}  // namespace jitgemm::kernels
