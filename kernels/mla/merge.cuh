// Merges the pieces of each sequence that was cut, in a fixed order.
//
// A warp takes Config::kRuns runs of 128 columns of a row. Where sequences have many pieces, all the warps of
// a block take the same run and share out the pieces, since each trip to memory is what takes the time.
#pragma once

#include "mla/output.cuh"
#include "ptx/shared.cuh"

namespace jitgemm::kernels {

template <class Config>
class PieceMerger {
 public:
  JITGEMM_DEVICE static void run(const MergeParams& params) {
    const auto [first_sequence, block] = params.blocks_per_sequence.divide(ptx::block_index());
    const std::uint32_t sequences_at_once = params.blocks_per_sequence.divide(ptx::block_count()).quotient;
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
#pragma unroll 1
    for (std::uint32_t sequence = first_sequence; sequence < params.sequences;
         sequence += sequences_at_once) {
      const Pieces pieces = ptx::load_global(params.output.pieces + sequence);
      if (pieces.count == 1) continue;
#pragma unroll 1
      for (std::uint32_t unit = block * kUnitsAtOnce + warp() / kWays;
           unit < Row<Config>::kPerSequence * kRowUnits;
           unit += params.blocks_per_sequence.value * kUnitsAtOnce) {
        PieceMerger(params.output, sequence, unit).merge(pieces);
      }
    }
  }

 private:
  static constexpr int kRuns = Config::kRuns, kAtOnce = Config::kPiecesAtOnce;
  static constexpr int kWays = Config::kSharesPieces ? kMergeWarps : 1, kUnitsAtOnce = kMergeWarps / kWays;
  static constexpr int kUnitColumns = kRuns * kMergeRunColumns;
  static constexpr int kRowUnits = (Config::kLatent + kUnitColumns - 1) / kUnitColumns;

  /// Values that count for `total` * 2^`reference` of the row's weights.
  struct Term {
    float reference = minus_infinity(), total = 0;
    Quad quads[kRuns] = {};
  };

  JITGEMM_DEVICE static std::uint32_t warp() { return ptx::thread_index() / kWarpThreads; }

  JITGEMM_DEVICE PieceMerger(const AttentionOutput& output, std::uint32_t sequence, std::uint32_t unit)
      : output_(output),
        row_(sequence, unit / kRowUnits / Row<Config>::kPerKvHead,
             unit / kRowUnits % Row<Config>::kPerKvHead),
        column_(unit % kRowUnits * kUnitColumns + lane_index() * 4) {}

  [[nodiscard]] JITGEMM_DEVICE bool is_live(int run) const {
    return column_ + run * kMergeRunColumns < Config::kLatent;
  }

  JITGEMM_DEVICE void merge(const Pieces& pieces) {
#pragma unroll 1
    for (std::uint32_t first = warp() % kWays; first < pieces.count; first += kAtOnce * kWays) {
      Term terms[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) terms[i] = load(pieces, first + i * kWays);
      add(terms);
    }
    if constexpr (kWays > 1) {
      add_other_warps();
      if (warp() > 0) return;
    }
    const float factor = finish_row(output_, row_, kNoSlot, sum_.reference, sum_.total, column_ == 0);
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
#pragma unroll
      for (float& value : sum_.quads[run].values) value *= factor;
      store_quad<Config>(row_.template in<typename Config::Out>(output_.out), output_.out.strides[3],
                         column_ - column_ % kQuadColumns + run * kMergeRunColumns, sum_.quads[run],
                         is_live(run));
    }
  }

  [[nodiscard]] JITGEMM_DEVICE Term load(const Pieces& pieces, std::uint32_t piece) const {
    const bool exists = piece < pieces.count;
    const std::uint64_t row = row_.in_slot(piece == 0 ? pieces.first : pieces.others + piece);
    const float lse = ptx::load_global(output_.slot_lse + row, exists);
    Term term{exists ? lse : minus_infinity(), 1};
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const float* const first =
          output_.slot_values + row * Config::kLatent + column_ + run * kMergeRunColumns;
      term.quads[run] = ptx::load_global(reinterpret_cast<const Quad*>(first), exists && is_live(run));
    }
    return term;
  }

  template <int kCount>
  JITGEMM_DEVICE void add(const Term (&terms)[kCount]) {
    Term sum{sum_.reference};
#pragma unroll
    for (const Term& term : terms) sum.reference = ptx::larger(sum.reference, term.reference);
    const auto include = [&](const Term& term) {
      const float weight = ptx::fast_exp2(term.reference - finite_or_zero(sum.reference));
      sum.total = ptx::multiply_add(term.total, weight, sum.total);
#pragma unroll
      for (int i = 0; i < 4 * kRuns; ++i) {
        float& value = sum.quads[i / 4].values[i % 4];
        value = ptx::multiply_add(term.quads[i / 4].values[i % 4], weight, value);
      }
    };
    include(sum_);
#pragma unroll
    for (const Term& term : terms) include(term);
    sum_ = sum;
  }

  JITGEMM_DEVICE void add_other_warps() {
    static_assert(kRuns == 1);
    const auto place_of = [](std::uint32_t its_warp, int part) -> ptx::SharedAddress {
      return ptx::shared_base() + ((its_warp * 2 + part) * kWarpThreads + lane_index()) * kChunkBytes;
    };
    ptx::sync_block();
    ptx::store_shared(place_of(warp(), 0), Packet<float, 2>{{sum_.reference, sum_.total}});
    ptx::store_shared(place_of(warp(), 1), sum_.quads[0]);
    ptx::sync_block();
    if (warp() > 0) return;
    Term terms[kWays - 1];
#pragma unroll
    for (int other = 1; other < kWays; ++other) {
      const auto [numbers] = ptx::load_shared<Packet<float, 2>>(place_of(other, 0));
      terms[other - 1] = {numbers[0], numbers[1], {ptx::load_shared<Quad>(place_of(other, 1))}};
    }
    add(terms);
  }

  const AttentionOutput& output_;
  Row<Config> row_;
  std::uint32_t column_;  ///< Where this lane's first quad lies in a slot's row.
  Term sum_;
};

}  // namespace jitgemm::kernels
