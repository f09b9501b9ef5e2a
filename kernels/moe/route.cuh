// The router. A warp takes a token, and its lanes take the experts in turns. Each choice is the best expert
// that ranks below the choice before it, so nothing has to remember which are taken.
#pragma once

#include "moe/ranking.cuh"
#include "params/route.cuh"
#include "ptx/global.cuh"
#include "tile/convert.cuh"

namespace jitgemm::kernels::ranking {

template <class T>
JITGEMM_DEVICE T* element_at(const TokenRows& rows, std::uint32_t token, std::uint32_t index) {
  return static_cast<T*>(const_cast<void*>(rows.data)) + token * rows.token_stride + index * rows.stride;
}

/// One token's experts, as one lane sees them.
template <class Config>
class Experts {
  static constexpr std::uint32_t kCount = Config::kExperts, kGroupSize = kCount / Config::kGroups;
  static constexpr std::uint32_t kTurns = (kCount + kWarpThreads - 1) / kWarpThreads;
  static constexpr bool kHeld = kCount <= kMaxHeldExperts;
  static constexpr int kUnrolledTurns = kHeld ? kTurns : 4, kUnrolledGroups = kHeld ? Config::kGroups : 1;

 public:
  JITGEMM_DEVICE Experts(const RouteParams& params, std::uint32_t token) : params_(params), token_(token) {
    if constexpr (kHeld) {
#pragma unroll
      for (std::uint32_t turn = 0; turn < kTurns; ++turn) held_[turn] = read(expert_at(turn));
    }
    if constexpr (Config::kSoftmax) measure();
    if constexpr (kHeld) {
#pragma unroll
      for (std::uint32_t turn = 0; turn < kTurns; ++turn) keys_[turn] = key_for(held_[turn]);
    }
    if constexpr (Config::kKeptGroups < Config::kGroups) keep_best_groups();
  }

  /// Among the experts from `first` up to `end`. The whole warp calls it.
  [[nodiscard]] JITGEMM_DEVICE Rank best_below(Rank limit, std::uint32_t first = 0,
                                               std::uint32_t end = kCount) const {
    Rank best = kBelowAll;
#pragma unroll kUnrolledTurns
    for (std::uint32_t turn = first / kWarpThreads; turn * kWarpThreads < end; ++turn) {
      const std::uint32_t expert = expert_at(turn);
      const Rank rank = rank_of(kHeld ? keys_[turn] : key_for(read(expert)), expert);
      const bool competes =
          first <= expert && expert < end && (kept_groups_ >> (expert / kGroupSize) & 1) != 0;
      if (competes && rank < limit) best = std::max(best, rank);
    }
    return best_in_warp(best);
  }

  /// Of any lane's expert.
  [[nodiscard]] JITGEMM_DEVICE float score(std::uint32_t expert) const {
    return score_of(read_logit(expert));
  }

 private:
  struct Expert {
    float logit, bias;
  };

  static JITGEMM_DEVICE std::uint32_t expert_at(std::uint32_t turn) {
    return turn * kWarpThreads + lane_index();
  }

  static JITGEMM_DEVICE float exponential(float x) { return ptx::fast_exp2(x * kLog2OfE); }

  [[nodiscard]] JITGEMM_DEVICE float read_logit(std::uint32_t expert) const {
    const bool live = expert < kCount;
    const auto logit =
        ptx::load_global(element_at<typename Config::Logit>(params_.logits, token_, expert), live);
    return live ? without_nan(widen(logit)) : minus_infinity();
  }

  [[nodiscard]] JITGEMM_DEVICE Expert read(std::uint32_t expert) const {
    const auto* bias = element_at<typename Config::Bias>(params_.bias, 0, expert);
    return {read_logit(expert), Config::kHasBias ? widen(ptx::load_global(bias, expert < kCount)) : 0};
  }

  [[nodiscard]] JITGEMM_DEVICE float logit_at(std::uint32_t turn) const {
    return kHeld ? held_[turn].logit : read_logit(expert_at(turn));
  }

  /// The test keeps an infinite largest logit from making NaN: those that equal it share the whole.
  [[nodiscard]] JITGEMM_DEVICE float softmax_term(float logit) const {
    return logit == largest_ ? 1 : exponential(logit - largest_);
  }

  JITGEMM_DEVICE void measure() {
    float largest = minus_infinity(), total = 0;
#pragma unroll kUnrolledTurns
    for (std::uint32_t turn = 0; turn < kTurns; ++turn) largest = std::max(largest, logit_at(turn));
    largest_ = value_of(largest_in_warp(key_of(largest)));
#pragma unroll kUnrolledTurns
    for (std::uint32_t turn = 0; turn < kTurns; ++turn)
      total += expert_at(turn) < kCount ? softmax_term(logit_at(turn)) : 0;
    inverse_total_ = ptx::fast_reciprocal(sum_in_warp(total));
  }

  /// The product is never fused with the bias, which might round two equal experts apart.
  [[nodiscard]] JITGEMM_DEVICE float score_of(float logit) const {
    return Config::kSoftmax ? ptx::multiply(softmax_term(logit), inverse_total_)
                            : ptx::fast_reciprocal(1 + exponential(-logit));
  }

  /// Scores rise with their logits, which still differ where fp32 has rounded the scores to 0 or 1.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t key_for(const Expert& expert) const {
    return key_of(Config::kHasBias ? score_of(expert.logit) + expert.bias : expert.logit);
  }

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t rating_of(std::uint32_t group) const {
    const std::uint32_t first = group * kGroupSize, end = first + kGroupSize;
    const Rank best = best_below(kAboveAll, first, end);
    if (!Config::kHasBias || kGroupSize == 1) return key_in(best);
    return key_of(value_of(key_in(best)) + value_of(key_in(best_below(best, first, end))));
  }

  JITGEMM_DEVICE void keep_best_groups() {
    Rank own = kBelowAll;
#pragma unroll kUnrolledGroups
    for (std::uint32_t group = 0; group < Config::kGroups; ++group) {
      const std::uint32_t rating = rating_of(group);
      if (group == lane_index()) own = rank_of(rating, group);
    }
    kept_groups_ = 0;
    for (int i = 0; i < Config::kKeptGroups; ++i) {
      const Rank best = best_in_warp(own);
      kept_groups_ |= 1U << index_in(best);
      if (own == best) own = kBelowAll;
    }
  }

  const RouteParams& params_;
  std::uint32_t token_;
  std::uint32_t kept_groups_ = ~0U;  ///< A bit for each.
  float largest_ = 0, inverse_total_ = 0;
  Expert held_[kHeld ? kTurns : 1];
  std::uint32_t keys_[kHeld ? kTurns : 1];
};

/// The lanes take the slots in turns too. The weights of all turns but the last wait in the output for their
/// sum.
template <class Config>
JITGEMM_DEVICE void route_token(const RouteParams& params, std::uint32_t token) {
  constexpr std::uint32_t kSlots = Config::kTopK, kLastTurn = (kSlots - 1) / kWarpThreads * kWarpThreads;
  const Experts<Config> experts(params, token);
  const auto weight_at = [&](std::uint32_t first) {
    return element_at<float>(params.weights, token, first + lane_index());
  };
  Rank choice = kAboveAll;
  float weight = 0, sum = 0;
#pragma unroll 1
  for (std::uint32_t first = 0; first < kSlots; first += kWarpThreads) {
    const std::uint32_t slots = std::min<std::uint32_t>(kSlots - first, kWarpThreads);
    std::uint32_t id = 0;
#pragma unroll 1
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      choice = experts.best_below(choice);
      if (slot == lane_index()) id = index_in(choice);
    }
    weight = lane_index() < slots ? experts.score(id) : 0;
    sum += weight;
    ptx::store_global(element_at<std::uint32_t>(params.ids, token, first + lane_index()), id,
                      lane_index() < slots);
    if (first != kLastTurn) ptx::store_global(weight_at(first), weight);
  }
  if constexpr (Config::kRenormalizes) sum = sum_in_warp(sum);
  const auto finished = [&](float score) {
    return (Config::kRenormalizes && sum > 0 ? ptx::divide(score, sum) : score) * params.factor;
  };
  ptx::store_global(weight_at(kLastTurn), finished(weight), kLastTurn + lane_index() < kSlots);
#pragma unroll 1
  for (std::uint32_t first = 0; first != kLastTurn; first += kWarpThreads)
    ptx::store_global(weight_at(first), finished(ptx::load_global(weight_at(first))));
}

template <class Config>
JITGEMM_DEVICE void route_tokens(const RouteParams& params) {
  constexpr std::uint32_t kWarps = Config::kThreads / kWarpThreads;
  ptx::wait_for_previous_kernel();
  ptx::allow_next_kernel();
#pragma unroll 1
  for (std::uint32_t token = ptx::block_index() * kWarps + ptx::thread_index() / kWarpThreads;
       token < params.tokens; token += ptx::block_count() * kWarps) {
    route_token<Config>(params, token);
  }
}

}  // namespace jitgemm::kernels::ranking
