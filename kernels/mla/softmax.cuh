// A warp's softmax over 16 rows, one block of keys at a time. All logarithms are to base 2.
//
// A weight is 2^(score - reference), where each row's reference follows its largest score so far. When the
// reference moves, whatever has been summed is rescaled.
#pragma once

#include "mla/output.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::kernels {

/// What a lane knows of its two rows, which are 8 apart.
using RowPair = Packet<float, 2>;

/// The keys that each of a lane's two rows sees are those before these positions.
template <class Config>
struct Horizon {
  std::int32_t ends[2];

  JITGEMM_DEVICE Horizon(std::uint32_t length, std::uint32_t tile, std::uint32_t row) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::uint32_t query = RowTiles<Config>::row(0, tile, row + half * kCellSize).query;
      ends[half] = length - (Config::kCausal ? Config::kQueries - 1 - query : 0);
    }
  }

  /// Whether any row may miss a key of the block.
  JITGEMM_DEVICE static bool cuts(std::uint32_t length, std::uint32_t block) {
    return Config::kSparse ||
           (block + 1) * Config::kBlockKeys + (Config::kCausal ? Config::kQueries - 1 : 0) > length;
  }
};

template <class Config>
class OnlineSoftmax {
 public:
  using Element = typename Config::Element;
  using Scores = Fragment<float, 1, Config::kBlockKeys, kFragmentRows>;

  JITGEMM_DEVICE static float scale_of(const MlaParams& params) {
    return params.scale * kLog2OfE * value_of(params.q_scale) * value_of(params.cache_scale);
  }

  JITGEMM_DEVICE static void mask(Scores& scores, const Horizon<Config>& horizon,
                                  ptx::SharedAddress positions) {
#pragma unroll
    for (int cell = 0; cell < Scores::kCellColumns; ++cell) {
      const auto pair = ptx::load_shared<Packet<std::int32_t, 2>>(
          positions + (cell * kCellSize + Scores::lane_column()) * sizeof(std::int32_t));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (pair.values[i % 2] >= horizon.ends[i / 2]) scores.at(i / 2, cell, i % 2) = minus_infinity();
      }
    }
  }

  /// Turns scores into weights, and returns what earlier sums must be multiplied by.
  JITGEMM_DEVICE RowPair weigh(Scores& scores) {
    RowPair rescaling;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float largest = minus_infinity();
#pragma unroll
      for (int i = 0; i < kRowValues; ++i) largest = ptx::larger(largest, scores.at(half, i / 2, i % 2));
      largest = across_row(largest, [](float a, float b) { return ptx::larger(a, b); });

      const bool moves = largest > references_[half] + kHeadroom;
      const float reference = moves ? largest - kLift : references_[half];
      rescaling.values[half] = moves ? ptx::fast_exp2(references_[half] - reference) : 1.0F;
      references_[half] = reference;
      totals_[half] *= rescaling.values[half];
#pragma unroll
      for (int i = 0; i < kRowValues; ++i) {
        float& score = scores.at(half, i / 2, i % 2);
        score = ptx::fast_exp2(score - finite_or_zero(reference));
        totals_[half] += score;
      }
    }
    return rescaling;
  }

  /// The weights of 32 bytes' worth of keys, as the left operand of an mma. In 8 bits a lane's word has keys
  /// 2q, 2q + 1, 2q + 8 and 2q + 9 of each 16, which is the order that transposed values have too.
  JITGEMM_DEVICE static Words<4> operand(Scores& weights, int step) {
    constexpr int kCells = 2 / sizeof(Element);
    Packet<Packet<Element, 2>, 4 * kCells> pairs;
#pragma unroll
    for (int i = 0; i < 4 * kCells; ++i) {
      const int word = i / kCells, half = word % 2, cell = (2 * step + word / 2) * kCells + i % kCells;
      pairs.values[i] = narrow<Element>(weights.at(half, cell, 0), weights.at(half, cell, 1));
    }
    return std::bit_cast<Words<4>>(pairs);
  }

  /// Returns what the row's sums must be multiplied by, and if `writes`, stores its log-sum-exp.
  [[nodiscard]] JITGEMM_DEVICE float finish(const MlaParams& params, int half, const Row<Config>& row,
                                            std::uint32_t slot, bool writes) const {
    const float total = across_row(totals_[half], [](float a, float b) { return a + b; });
    return value_of(params.cache_scale) *
           finish_row(params.output, row, slot, references_[half], total, writes && lane_index() % 4 == 0);
  }

 private:
  static constexpr int kRowValues = 2 * Scores::kCellColumns;
  /// Weights may reach 2^8. In 16 bits that lets the reference stay where it is nearly always, which saves
  /// the rescaling. E4m3 has too short a range for that, so the largest weight is lifted to its top.
  static constexpr float kHeadroom = 8, kLift = sizeof(Element) == 1 ? kHeadroom : 0;

  /// Four lanes hold a row.
  template <class Join>
  JITGEMM_DEVICE static float across_row(float value, Join join) {
#pragma unroll
    for (std::uint32_t distance = 1; distance < 4; distance *= 2)
      value = join(value, std::bit_cast<float>(ptx::shuffle(ptx::bits_of(value), lane_index() ^ distance)));
    return value;
  }

  float references_[2] = {minus_infinity(), minus_infinity()};
  float totals_[2] = {};  ///< Of this lane's weights alone.
};

}  // namespace jitgemm::kernels
