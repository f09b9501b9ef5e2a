// Latent attention with mma.sync, for GPUs without wgmma, and for a few rows over keys that must be expanded.
//
// A team of four warps takes 16 rows. Each warp owns 16 features of every slab: it holds the queries' in
// registers, scores the keys' and sums the values'. So a team reads each byte of a stage once for each
// product, and needs only to add up its partial scores, after which every warp has the weights in registers.
#pragma once

#include "mla/head_start.cuh"
#include "mla/key_loader.cuh"
#include "mla/softmax.cuh"
#include "ptx/mma.cuh"

namespace jitgemm::kernels {

template <class Config>
class PortableAttention {
 public:
  JITGEMM_DEVICE static void run(const MlaParams& params) {
    prefetch_first_piece<Config, kTeams * Layout::kTeamWarps * kWarpThreads>(params);
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    KeyScheduler<Config> scheduler(params);
    Piece piece;
#pragma unroll 1
    while (scheduler.next(piece)) {
#pragma unroll 1
      for (std::uint32_t turn = 0; turn < Tiles::kCount; turn += Config::kTileLanes)
        PortableAttention(params, piece, turn + scheduler.first_tile()).attend();
    }
  }

 private:
  using Element = typename Config::Element;
  using Layout = PortableAttentionLayout;
  using Tiles = RowTiles<Config>;
  using Softmax = OnlineSoftmax<Config>;
  using Scores = typename Softmax::Scores;
  using Cell = Packet<float, 4>;  ///< The sums of one mma.

  static constexpr int kTeams = Config::kTileRows / kFragmentRows, kStages = Config::kStages;
  static constexpr int kWidth = Config::kLatent + Config::kRope;
  static constexpr Layout kLayout{kWidth, kTeams, kStages};
  static constexpr int kSlabFeatures = kLineBytes / sizeof(Element),
                       kValueSlabs = Config::kLatent / kSlabFeatures;
  /// The features that a warp owns of a slab, and the keys of one mma of the values.
  static constexpr int kStep = 16;

  JITGEMM_DEVICE static std::uint32_t warp() {
    return ptx::thread_index() / kWarpThreads % Layout::kTeamWarps;
  }
  JITGEMM_DEVICE static std::uint32_t team() {
    return ptx::thread_index() / kWarpThreads / Layout::kTeamWarps;
  }
  JITGEMM_DEVICE static std::uint32_t upper_row() { return team() * kFragmentRows + Scores::lane_row(); }
  JITGEMM_DEVICE static ptx::SharedAddress keys(std::uint32_t block) {
    return ptx::shared_base() + block % kStages * kLayout.stage_bytes;
  }
  JITGEMM_DEVICE static ptx::SharedAddress positions(std::uint32_t block) {
    return ptx::shared_base() + kLayout.positions + block % kStages * Layout::kPositionBytes;
  }

  JITGEMM_DEVICE PortableAttention(const MlaParams& params, const Piece& piece, std::uint32_t tile)
      : params_(params), piece_(piece), tile_(tile), loader_(params, piece, Tiles::kv_head(tile)) {}

  [[nodiscard]] JITGEMM_DEVICE Row<Config> row(int half) const {
    return Tiles::row(piece_.sequence, tile_, upper_row() + half * kCellSize);
  }

  JITGEMM_DEVICE void attend() {
    load_queries();
    const float scale = Softmax::scale_of(params_);
#pragma unroll 1
    for (std::uint32_t block = 0; block < kStages - 1; ++block) load_keys(block);
#pragma unroll 1
    for (std::uint32_t block = 0; block < piece_.blocks; ++block) {
      ptx::async_copy_wait<kStages - 2>();
      ptx::sync_block();
      load_keys(block + kStages - 1);
      Scores scores = score(keys(block), scale);
      if (Horizon<Config>::cuts(piece_.length, piece_.first_block + block))
        Softmax::mask(scores, {piece_.length, tile_, upper_row()}, positions(block));
      rescale(softmax_.weigh(scores));
      add_values(scores, keys(block));
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float factor = softmax_.finish(params_, half, row(half), piece_.slot, warp() == 0);
      store_row<kValueSlabs, kSlabFeatures>(
          params_.output, row(half), piece_.slot, warp() * kStep, factor,
          [&](int slab, int i) { return sums_[slab][i / 2].values[2 * half + i % 2]; });
    }
    ptx::sync_block();  // The next piece starts in the first stage.
  }

  JITGEMM_DEVICE void load_keys(std::uint32_t block) {
    if (block < piece_.blocks) loader_.load_next(keys(block), positions(block), [] {});
    ptx::async_copy_commit();
  }

  JITGEMM_DEVICE void load_queries() {
    using Query = typename Config::Query;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const Row<Config> own = row(word % 2);
#pragma unroll
      for (int slab = 0; slab < kLayout.slabs; ++slab) {
        const std::uint32_t feature =
            slab * kSlabFeatures + warp() * kStep + word / 2 * kCellSize + Scores::lane_column();
        const auto pair = load_whole<Packet<Query, 2>, Config::kAligned>(
            own.template in<const Query>(params_.q), params_.q.strides[3], feature,
            own.exists && feature < kWidth);
        if constexpr (sizeof(Query) == sizeof(Element)) {
          queries_[slab].values[word] = std::bit_cast<std::uint32_t>(pair);
        } else {
          queries_[slab].values[word] =
              std::bit_cast<std::uint32_t>(narrow<Element>(widen(pair.values[0]), widen(pair.values[1])));
        }
      }
    }
  }

  /// Adds `left` times the two right operands that one load_matrices() gives to two cells.
  JITGEMM_DEVICE static void multiply(Cell* cells, Words<4> left, Words<4> rights) {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      cells[i] = ptx::mma_16x8<Element>(cells[i], left, {{rights.values[2 * i], rights.values[2 * i + 1]}});
  }

  [[nodiscard]] JITGEMM_DEVICE Scores score(ptx::SharedAddress stage, float scale) const {
    const std::uint32_t lane = lane_index();
    const ptx::SharedAddress first =
        stage + swizzled_offset(lane / 16 * 8 + lane % 8, 2 * warp() + lane / 8 % 2);
    Cell partial[Scores::kCellColumns] = {};
#pragma unroll
    for (int slab = 0; slab < kLayout.slabs; ++slab) {
#pragma unroll
      for (int key = 0; key < Layout::kKeys; key += kStep) {
        multiply(partial + key / kCellSize, queries_[slab],
                 ptx::load_matrices<false>(first + slab * Layout::kSlabBytes + key * kLineBytes));
      }
    }

    const auto place_of = [&](std::uint32_t its_warp, int cell) -> ptx::SharedAddress {
      return ptx::shared_base() + kLayout.scores +
             (team() * Layout::kTeamWarps + its_warp) * Layout::kScoreBytes +
             (cell * kWarpThreads + lane) * sizeof(Cell);
    };
#pragma unroll
    for (int cell = 0; cell < Scores::kCellColumns; ++cell)
      ptx::store_shared(place_of(warp(), cell), partial[cell]);
    ptx::sync_block();
    Scores scores{};
#pragma unroll
    for (int cell = 0; cell < Scores::kCellColumns; ++cell) {
#pragma unroll
      for (int other = 0; other < Layout::kTeamWarps; ++other) {
        const Cell part = ptx::load_shared<Cell>(place_of(other, cell));
#pragma unroll
        for (int i = 0; i < 4; ++i)
          scores[4 * cell + i] = ptx::multiply_add(part.values[i], scale, scores[4 * cell + i]);
      }
    }
    return scores;
  }

  JITGEMM_DEVICE void rescale(RowPair factors) {
    if (factors.values[0] == 1 && factors.values[1] == 1) return;
#pragma unroll
    for (int slab = 0; slab < kValueSlabs; ++slab) {
#pragma unroll
      for (int i = 0; i < 8; ++i) sums_[slab][i / 4].values[i % 4] *= factors.values[i / 2 % 2];
    }
  }

  JITGEMM_DEVICE void add_values(Scores& weights, ptx::SharedAddress stage) {
    const ptx::SharedAddress first =
        stage + swizzled_offset(lane_index() % kStep, 2 * warp() + lane_index() / kStep);
#pragma unroll
    for (int key = 0; key < Layout::kKeys; key += kStep) {
      const Words<4> left = Softmax::operand(weights, key / kStep);
#pragma unroll
      for (int slab = 0; slab < kValueSlabs; ++slab)
        multiply(sums_[slab], left,
                 ptx::load_matrices<true>(first + slab * Layout::kSlabBytes + key * kLineBytes));
    }
  }

  const MlaParams& params_;
  const Piece& piece_;
  std::uint32_t tile_;
  KeyLoader<Config, kTeams * Layout::kTeamWarps * kWarpThreads> loader_;
  Softmax softmax_;
  Words<4> queries_[kLayout.slabs];
  Cell sums_[kValueSlabs][2] = {};
};

}  // namespace jitgemm::kernels
