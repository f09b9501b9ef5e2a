#include "bench/moe/layer.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "bench/operation.hpp"

namespace jitgemm::bench {
namespace {

/// So few tokens may touch so few experts that one routing would say little.
constexpr std::int64_t kFewTokens = 64;
constexpr int kRoutingsOfFewTokens = 8;
constexpr std::size_t kFavouredExperts = 2;

/// The enumerator whose word the key holds. `words` are in the order of `Enum`, with the default first.
template <class Enum>
Enum choice_of(const Keys& keys, const char* key, const std::vector<std::string>& words) {
  return static_cast<Enum>(std::ranges::find(words, keys.value(key, words.front())) - words.begin());
}

/// Each token has distinct ids, as far as there are enough. `skew` percent of them start with the favoured.
std::vector<std::int32_t> draw_ids(std::int64_t tokens, std::size_t topk, std::size_t id_count, int skew) {
  std::mt19937_64 random(tokens * id_count);
  std::vector<std::int32_t> deck(id_count);
  std::vector<std::int32_t> ids;
  for (std::int64_t token = 0; token < tokens; ++token) {
    std::iota(deck.begin(), deck.end(), 0);
    const bool is_skewed = std::cmp_less(random() % 100, skew);
    for (std::size_t slot = 0; slot < topk; ++slot) {
      const std::size_t end =
          is_skewed && slot < kFavouredExperts ? std::min(kFavouredExperts, id_count) : id_count;
      if (slot < end) std::swap(deck[slot], deck[slot + random() % (end - slot)]);
      ids.push_back(deck[slot % id_count]);
    }
  }
  return ids;
}

}  // namespace

MoeLayer::MoeLayer(const Problem& problem) : operands(problem.operands()) {
  const Keys keys = keys_of(problem);
  tokens = keys.at("tokens");
  experts = keys.at("experts");
  topk = keys.at("topk");
  hidden = keys.at("hidden");
  inter = keys.at("inter");
  gating = choice_of<Gating>(keys, "gating", {"stacked", "interleaved", "gate_only"});
  activation = choice_of<MoeActivation>(
      keys, "activation", {"silu", "gelu", "gelu_tanh", "relu2", "clamped_swiglu", "step_swiglu"});
  const std::vector<std::string> orders = {"plain", "permuted_16", "permuted_32"};
  w1_order = choice_of<WeightOrder>(keys, "w1_order", orders);
  w2_order = choice_of<WeightOrder>(keys, "w2_order", orders);
  has_blocks = keys.value("scaling", "") == "block";
  weight_on_input = keys.value("weight_on_input", false);
  rounds_each_addition = keys.value("combine", "") == "atomic";
  fast_accumulation = keys.value("fast_accumulation", false);

  // The first ids are the local ones, in reverse, so that a map that is ignored shows.
  const std::int64_t mapped = keys.value("expert_map", 0);
  const std::int64_t local = std::min(mapped, experts);
  for (std::int64_t id = 0; id < mapped; ++id)
    map.push_back(id < local ? static_cast<std::int32_t>(local - 1 - id) : -1);
  ids = draw_ids(tokens * (tokens <= kFewTokens ? kRoutingsOfFewTokens : 1), topk,
                 mapped > 0 ? mapped : experts, keys.value("skew", 0));
}

std::optional<std::size_t> MoeLayer::find(std::string_view name) const {
  const auto found = std::ranges::find(operands, name, &Operand::name);
  return found == operands.end() ? std::nullopt : std::optional<std::size_t>(found - operands.begin());
}

}  // namespace jitgemm::bench
