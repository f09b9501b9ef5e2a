// fused_moe() in the benchmark. A few tokens are checked, each at many columns.
#include "bench/moe/operation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "bench/moe/estimate.hpp"

namespace jitgemm::bench {
namespace {

/// The multiplications that the host may spend on a reference, which takes about a second.
constexpr std::int64_t kHostBudget = 500'000'000;
constexpr std::int64_t kFewestTokens = 2, kMostTokens = 32;

class MoeOperation final : public Operation {
 public:
  explicit MoeOperation(const Problem& problem) : problem_(problem), layer_(problem) {}

  [[nodiscard]] Problem problem() const override { return problem_; }

  [[nodiscard]] std::string label() const override {
    return label_with(fmt::format("moe {} x {} of {} {}x{} {}{}", layer_.tokens, layer_.topk, layer_.experts,
                                  layer_.hidden, layer_.inter, name_of(layer_.operands[MoeLayer::kW1].dtype),
                                  layer_.has_blocks ? " block" : ""),
                      keys_of(problem_),
                      {"tokens", "topk", "experts", "hidden", "inter", "dtype", "scaling"});
  }

  /// The mean over the routings.
  [[nodiscard]] Work work() const override {
    const auto routings = static_cast<double>(layer_.routings());
    const auto live =
        std::ranges::count_if(layer_.ids, [&](std::int32_t id) { return layer_.expert_of(id) >= 0; });
    Work work{.flops = 2 * static_cast<double>(live) / routings * static_cast<double>(layer_.hidden) *
                       static_cast<double>(first_rows() + layer_.inter)};
    for (std::size_t routing = 0; routing < layer_.routings(); ++routing)
      work.bytes +=
          bytes_of_experts(std::span(layer_.ids).subspan(routing * layer_.slots(), layer_.slots())) /
          routings;
    for (const Operand& operand : layer_.operands)
      work.bytes += is_of_experts(operand) ? 0 : bytes_of(operand);
    return work;
  }

  [[nodiscard]] std::vector<Data> data() const override {
    const bool outgrows_cache = bytes_of_experts(layer_.ids) > Arena::kRotationBytes;
    std::vector<Data> all;
    all.reserve(layer_.operands.size());
    for (const Operand& operand : layer_.operands)
      all.push_back({.operand = operand, .is_shared = outgrows_cache && is_of_experts(operand)});
    all[MoeLayer::kIds].indices = layer_.ids;
    all[MoeLayer::kWeights].scales = DType::f32;
    if (const auto map = layer_.find("expert_map")) all[*map].indices = layer_.map;
    if (const auto scale = layer_.find("x_scale")) all[*scale].scales = layer_.operands[MoeLayer::kX].dtype;
    for (const std::size_t index : {MoeLayer::kW1, MoeLayer::kW2}) {
      const Operand& values = layer_.operands[index];
      const std::optional<std::size_t> scale = layer_.find(values.name + "_scale");
      if (scale) all[*scale].scales = values.dtype;
      if (const auto smooth = layer_.find(values.name + "_smooth")) all[*smooth].scales = DType::f32;
      // As in a trained model, a layer keeps its input's size, so the activation works where it is curved.
      all[scale.value_or(index)].exponent = -std::ilogb(std::max<std::int64_t>(values.shape[2], 1)) / 2;
    }
    return all;
  }

  [[nodiscard]] std::size_t least_sets() const override { return layer_.routings(); }

  [[nodiscard]] Reference reference(const Gpu& /*gpu*/, const Rotation& rotation) const override {
    std::set<std::int64_t> distinct;
    for (const Place& place : places_to_sample({1, 1, layer_.hidden})) distinct.insert(place.column);
    const std::vector<std::int64_t> columns(distinct.begin(), distinct.end());
    const std::int64_t affordable = kHostBudget / layer_.topk / first_rows() / layer_.hidden;
    const std::int64_t count = std::min(std::clamp(affordable, kFewestTokens, kMostTokens), layer_.tokens);

    Reference reference{layer_.operands, rotation.sets.front()};
    for (std::int64_t sample = 0; sample < count; ++sample) {
      const std::int64_t token = sample * (layer_.tokens - 1) / std::max<std::int64_t>(count - 1, 1);
      const std::vector<Estimate> estimates = estimate_token(layer_, rotation.contents, token, columns);
      for (std::size_t i = 0; i < columns.size(); ++i)
        reference.samples.push_back({{MoeLayer::kOut, {0, token, columns[i]}}, estimates[i]});
    }
    return reference;
  }

 private:
  static bool is_of_experts(const Operand& operand) {
    return operand.name.starts_with("w1") || operand.name.starts_with("w2");
  }

  [[nodiscard]] std::int64_t first_rows() const { return layer_.operands[MoeLayer::kW1].shape[1]; }

  /// Of the experts that these ids name, each counted once.
  [[nodiscard]] double bytes_of_experts(std::span<const std::int32_t> ids) const {
    std::set<std::int32_t> touched;
    for (const std::int32_t id : ids) touched.insert(layer_.expert_of(id));
    touched.erase(-1);
    double bytes = 0;
    for (const Operand& operand : layer_.operands) bytes += is_of_experts(operand) ? bytes_of(operand) : 0;
    return bytes * static_cast<double>(touched.size()) / static_cast<double>(layer_.experts);
  }

  Problem problem_;
  MoeLayer layer_;
};

}  // namespace

std::unique_ptr<const Operation> moe_operation(const Problem& problem) {
  return std::make_unique<MoeOperation>(problem);
}

}  // namespace jitgemm::bench
