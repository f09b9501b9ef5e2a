// What a fused_moe() problem computes, and the routing that the benchmark gives it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <jitgemm/fused_moe.hpp>

namespace jitgemm::bench {

struct MoeLayer {
  /// The operands that every layer has.
  static constexpr std::size_t kX = 0, kW1 = 1, kW2 = 2, kIds = 3, kWeights = 4, kOut = 5;

  explicit MoeLayer(const Problem& problem);

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] std::int64_t slots() const { return tokens * topk; }
  [[nodiscard]] std::size_t routings() const { return slots() == 0 ? 1 : ids.size() / slots(); }
  /// The place in w1 and w2 of the expert that an id names, or -1.
  [[nodiscard]] std::int32_t expert_of(std::int32_t id) const { return map.empty() ? id : map[id]; }

  std::vector<Operand> operands;
  std::int64_t tokens = 0, experts = 0, topk = 0, hidden = 0, inter = 0;
  Gating gating = Gating::stacked;
  MoeActivation activation = MoeActivation::silu;
  WeightOrder w1_order = WeightOrder::plain, w2_order = WeightOrder::plain;
  bool has_blocks = false, weight_on_input = false, rounds_each_addition = false, fast_accumulation = false;
  /// One routing after another. The first is checked.
  std::vector<std::int32_t> ids;
  /// Empty if there is no expert map.
  std::vector<std::int32_t> map;
};

}  // namespace jitgemm::bench
