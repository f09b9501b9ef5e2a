// fused_moe() behind the interfaces that the runtime knows.
#include <algorithm>

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/empty_plan.hpp"
#include "ops/gemm/source.hpp"
#include "ops/moe/plan.hpp"
#include "ops/moe/search_space.hpp"

namespace jitgemm::ops::moe {
namespace {

using gemm::Design, gemm::GemmPlan, gemm::GemmProblem;
using Plans = std::vector<std::unique_ptr<Plan>>;

MoeProblem family_of(MoeProblem problem) {
  problem.tokens = 1;
  problem.skew = 0;
  return problem;
}

/// The `count` fastest plans of those configs that can take the product.
std::vector<GemmPlan> rank(const GemmProblem& product, const Hardware& hardware,
                           const std::vector<gemm::Config>& configs, std::size_t count) {
  std::vector<std::pair<gemm::Prediction, Design>> ranking;
  for (const gemm::Config& config : configs) {
    const Design design(product, hardware, config);
    if (const auto prediction = gemm::predict(product, hardware, design))
      ranking.emplace_back(*prediction, design);
  }
  std::ranges::stable_sort(ranking, {}, [](const auto& entry) { return entry.first.estimate.total; });
  std::vector<GemmPlan> plans;
  for (const auto& [prediction, design] : std::span(ranking).first(std::min(count, ranking.size())))
    plans.emplace_back(product, hardware, design, prediction);
  return plans;
}

/// Up to `count` plans, fastest first. Neither product's time depends on the other's config, so each differs
/// from the fastest in only one.
Plans rank(const MoeProblem& problem, const Hardware& hardware, const PathSpace& space, std::size_t count) {
  if (problem.tokens > space.most_tokens) return {};
  const auto first = rank(product_of(problem, space.path, kFirst), hardware, space.configs[kFirst], count);
  const auto second = rank(product_of(problem, space.path, kSecond), hardware, space.configs[kSecond], count);
  if (first.empty() || second.empty()) return {};
  Plans plans;
  const auto add = [&](const GemmPlan& one, const GemmPlan& other) {
    plans.push_back(
        std::make_unique<MoePlan>(problem, hardware, space.path, PerProduct<GemmPlan>{one, other}));
  };
  for (const GemmPlan& plan : first) add(plan, second.front());
  for (const GemmPlan& plan : std::span(second).subspan(1)) add(first.front(), plan);
  std::ranges::stable_sort(plans, {}, &Plan::predicted_microseconds);
  plans.resize(std::min(count, plans.size()));
  return plans;
}

/// Fastest first. The best of each path is among them if there is room, since that is the choice that the
/// model is least sure of.
Plans rank(const MoeProblem& problem, const Hardware& hardware, std::span<const PathSpace> spaces,
           std::size_t count) {
  Plans plans;
  Plans others;
  for (const PathSpace& space : spaces) {
    Plans own = rank(problem, hardware, space, std::max<std::size_t>(count, 1));
    for (std::size_t i = 0; i < own.size(); ++i) (i == 0 ? plans : others).push_back(std::move(own[i]));
  }
  if (plans.empty()) {
    fail(ErrorCode::unsupported, "{} {}", to_json(problem), too_many_tiles(problem.config.is_pinned()));
  }
  std::ranges::stable_sort(others, {}, &Plan::predicted_microseconds);
  for (std::size_t i = 0; i < others.size() && plans.size() < count; ++i)
    plans.push_back(std::move(others[i]));
  std::ranges::stable_sort(plans, {}, &Plan::predicted_microseconds);
  plans.resize(std::min(count, plans.size()));
  return plans;
}

class MoeMenu final : public Menu {
 public:
  MoeMenu(const MoeProblem& problem, const Target& target)
      : hardware_(Hardware::of(target, problem.max_sms)),
        family_(settle_engine(family_of(problem), hardware_)) {
    if (problem.is_empty()) return;
    spaces_ = search_space(family_, hardware_, target);
    for (PathSpace& space : spaces_) narrow_to_menu(space, family_, hardware_);
  }

  [[nodiscard]] std::vector<KernelSpec> kernels() const override {
    std::vector<KernelSpec> all;
    const auto add = [&](KernelSpec spec) {
      if (std::ranges::find(all, spec.identity, &KernelSpec::identity) == all.end())
        all.push_back(std::move(spec));
    };
    for (const PathSpace& space : spaces_) {
      for (const Helper helper : kHelpers) {
        if (std::optional<KernelSpec> spec = kernel_of(family_, hardware_, space.path, helper))
          add(std::move(*spec));
      }
      for (const std::size_t index : {kFirst, kSecond}) {
        const GemmProblem product = product_of(family_, space.path, index);
        for (const gemm::Config& config : space.configs.at(index))
          std::ranges::for_each(gemm::kernels_of(product, Design(product, hardware_, config)), add);
      }
    }
    return all;
  }

  [[nodiscard]] std::unique_ptr<Plan> choose(const Problem& problem) const override {
    if (spaces_.empty()) return std::make_unique<EmptyPlan>();
    // One token's slots name different experts, so a sort would save nothing.
    const MoeProblem layer = settle_engine(*definition_of<MoeProblem>(problem), hardware_);
    const std::span<const PathSpace> spaces = spaces_;
    return std::move(rank(layer, hardware_, layer.tokens == 1 ? spaces.last(1) : spaces, 1).front());
  }

  [[nodiscard]] std::size_t workspace_bound(const Problem& largest) const override {
    std::size_t bound = 0;
    for (const PathSpace& space : spaces_) {
      MoeProblem problem = settle_engine(*definition_of<MoeProblem>(largest), hardware_);
      problem.tokens = std::min(problem.tokens, space.most_tokens);
      const PerProduct<std::size_t> product_bytes{product_bound(problem, space, kFirst),
                                                  product_bound(problem, space, kSecond)};
      bound = std::max(bound, Workspace(problem, space.path, product_bytes).bytes);
    }
    return bound;
  }

 private:
  [[nodiscard]] std::size_t product_bound(const MoeProblem& problem, const PathSpace& space,
                                          std::size_t index) const {
    const GemmProblem product = product_of(problem, space.path, index);
    std::int64_t bound = 0;
    // Neither groups nor slots share tiles, so there are no partial sums.
    for (const gemm::Config& config : space.configs.at(index))
      bound =
          std::max(bound, gemm::workspace_layout(product, Design(product, hardware_, config)).partial_sums);
    return static_cast<std::size_t>(bound);
  }

  Hardware hardware_;
  MoeProblem family_;
  std::vector<PathSpace> spaces_;
};

class MoeOperation final : public DefinedProblem<MoeProblem> {
 public:
  using DefinedProblem::DefinedProblem;

  [[nodiscard]] std::string to_json() const override { return moe::to_json(definition()); }
  [[nodiscard]] std::vector<Operand> operands() const override { return moe::operands(definition()); }

  [[nodiscard]] std::string family() const override {
    return definition().is_empty() ? "fused_moe, empty" : "fused_moe" + bytes_of(family_of(definition()));
  }

  [[nodiscard]] std::unique_ptr<Menu> menu(const Target& target) const override {
    return std::make_unique<MoeMenu>(definition(), target);
  }

  [[nodiscard]] Plans candidates(const Target& target, std::size_t count) const override {
    if (definition().is_empty()) return {};
    const Hardware hardware = Hardware::of(target, definition().max_sms);
    const MoeProblem problem = settle_engine(definition(), hardware);
    return rank(problem, hardware, search_space(problem, hardware, target), count);
  }

  [[nodiscard]] std::shared_ptr<const Problem> pinned(const std::string& config) const override {
    MoeProblem problem = definition();
    problem.config.pin(config);
    return make_problem(problem);
  }
};

}  // namespace

std::shared_ptr<const Problem> make_problem(const MoeProblem& problem) {
  return std::make_shared<MoeOperation>(problem);
}

}  // namespace jitgemm::ops::moe
