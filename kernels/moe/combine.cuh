// The last step: adds up the rows of a token's live slots, in fp32 and in slot order, and rounds once. Where
// atomics have done the adding, a token has one row, and only the rounding is left.
#pragma once

#include "moe/rows.cuh"

namespace jitgemm::kernels {

template <class Config>
class Combiner {
 public:
  JITGEMM_DEVICE static void run(const CombineParams& params) {
    const auto [first_token, part] = params.blocks_per_token.divide(ptx::block_index());
    const std::uint32_t tokens_at_once = params.blocks_per_token.divide(ptx::block_count()).quotient;
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
#pragma unroll 1
    for (std::uint32_t token = first_token; token < params.tokens; token += tokens_at_once) {
#pragma unroll 1
      for (std::uint32_t column = part * kColumns + ptx::thread_index() * kRunSize; column < params.columns;
           column += params.blocks_per_token.value * kColumns) {
        Combiner combiner(params, token, column);
#pragma unroll 1
        for (std::uint32_t term = 0; term < Config::kTerms; term += kTermsAtOnce) combiner.add_terms(term);
        combiner.store();
      }
    }
  }

 private:
  using In = typename Config::In;
  using Out = typename Config::Out::Element;
  static constexpr int kTermsAtOnce = CombineShape::of(Config::kTerms).terms_at_once;
  static constexpr int kRuns = CombineShape::of(Config::kTerms).runs;
  static constexpr int kColumns = CombineShape::of(Config::kTerms).columns(), kStep = kColumns / kRuns;

  JITGEMM_DEVICE Combiner(const CombineParams& params, std::uint32_t token, std::uint32_t column)
      : params_(params), token_(token), column_(column), live_(static_cast<int>(params.columns - column)) {}

  JITGEMM_DEVICE void add_terms(std::uint32_t first) {
    std::int32_t rows[kTermsAtOnce];
#pragma unroll
    for (int i = 0; i < kTermsAtOnce; ++i) {
      rows[i] = Config::kIsSummed
                    ? static_cast<std::int32_t>(token_)
                    : row_of_slot<Config>(params_.slots, token_, first + i, first + i < Config::kTerms);
    }
    Run<In> terms[kTermsAtOnce][kRuns];
#pragma unroll
    for (int i = 0; i < kTermsAtOnce; ++i) {
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        terms[i][run].template load</*kAligned=*/true, /*kLastUse=*/true>(
            element_at<const In>(params_.in, rows[i], column_) + run * kStep, 1,
            rows[i] == kNoRow ? 0 : live_ - run * kStep);
      }
    }
#pragma unroll
    for (int i = 0; i < kTermsAtOnce; ++i) {
#pragma unroll
      for (int j = 0; j < kRuns * kRunSize; ++j) sums_[j] += terms[i][j / kRunSize][j % kRunSize];
    }
  }

  JITGEMM_DEVICE void store() const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      Packet<Packet<Out, 2>, kRunSize / 2> pairs;
#pragma unroll
      for (int i = 0; i < kRunSize; i += 2)
        pairs.values[i / 2] = narrow<Out>(sums_[run * kRunSize + i], sums_[run * kRunSize + i + 1]);
      Out* const first = element_at<Out>(params_.out, token_, column_) + run * kStep;
      if constexpr (Config::Out::kAligned) {
        ptx::store_global(reinterpret_cast<Words<4>*>(first), std::bit_cast<Words<4>>(pairs),
                          run * kStep < live_);
      } else {
#pragma unroll
        for (int i = 0; i < kRunSize; ++i)
          ptx::store_global(first + i, pairs.values[i / 2].values[i % 2], run * kStep + i < live_);
      }
    }
  }

  const CombineParams& params_;
  std::uint32_t token_, column_;
  int live_;
  float sums_[kRuns * kRunSize] = {};
};

}  // namespace jitgemm::kernels
