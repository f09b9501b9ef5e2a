// gemm() behind the interfaces that the runtime knows.
#include <algorithm>

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/empty_plan.hpp"
#include "ops/gemm/menu.hpp"
#include "ops/gemm/plan.hpp"
#include "ops/gemm/source.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// The pinned design, or else every one worth considering. It is never empty.
std::vector<Design> designs_for(const GemmProblem& problem, const Target& target) {
  const Hardware hardware = Hardware::of(target, problem.max_sms);
  if (const std::string_view pinned = problem.config.text(); !pinned.empty()) {
    const Design design(problem, hardware, Config::parse(pinned));
    if (const char* rule = design.why_illegal(problem, hardware)) {
      refuse("the config \"{}\" cannot serve this problem on {}: {}", pinned, target.to_string(), rule);
    }
    return {design};
  }
  std::vector<Design> designs = search_space(problem, hardware);
  if (designs.empty()) {
    const char* rule = why_nothing_fits(problem, hardware);
    if (problem.engine == Engine::automatic)
      fail(ErrorCode::unsupported, "no kernel can serve this problem on {}: {}", target.to_string(), rule);
    fail(ErrorCode::unsupported,
         "the {} engine cannot multiply {} on {}: {}; leave the engine to the library",
         name_of(problem.engine), jitgemm::name_of(problem.a.dtype), target.to_string(), rule);
  }
  return designs;
}

/// The `count` fastest plans among `designs`.
std::vector<std::unique_ptr<Plan>> rank(const GemmProblem& problem, const Hardware& hardware,
                                        const std::vector<Design>& designs, std::size_t count) {
  std::vector<std::pair<Prediction, const Design*>> ranking;
  for (const Design& design : designs) {
    if (const auto prediction = predict(problem, hardware, design))
      ranking.emplace_back(*prediction, &design);
  }
  if (ranking.empty()) {
    fail(ErrorCode::unsupported, "{} {}", to_json(problem), too_many_tiles(problem.config.is_pinned()));
  }
  std::ranges::stable_sort(ranking, {}, [](const auto& entry) { return entry.first.estimate.total; });
  std::vector<std::unique_ptr<Plan>> plans;
  for (const auto& [prediction, design] : std::span(ranking).first(std::min(count, ranking.size()))) {
    plans.push_back(std::make_unique<GemmPlan>(problem, hardware, *design, prediction));
  }
  return plans;
}

class GemmMenu final : public Menu {
 public:
  GemmMenu(const GemmProblem& problem, const Target& target)
      : family_(family_of(problem)), hardware_(Hardware::of(target, problem.max_sms)) {
    if (problem.is_empty()) return;
    designs_ = designs_for(family_, target);
    if (designs_.size() > 1) designs_ = select_menu(family_, hardware_, designs_);
  }

  [[nodiscard]] std::vector<KernelSpec> kernels() const override {
    std::vector<KernelSpec> all;
    for (const Design& design : designs_) {
      for (KernelSpec& spec : kernels_of(family_, design)) {
        if (std::ranges::find(all, spec.identity, &KernelSpec::identity) == all.end())
          all.push_back(std::move(spec));
      }
    }
    return all;
  }

  [[nodiscard]] std::unique_ptr<Plan> choose(const Problem& problem) const override {
    if (designs_.empty()) return std::make_unique<EmptyPlan>();
    return std::move(rank(*definition_of<GemmProblem>(problem), hardware_, designs_, 1).front());
  }

  [[nodiscard]] std::size_t workspace_bound(const Problem& largest) const override {
    std::int64_t bound = 0;
    for (const Design& design : designs_) {
      const std::int64_t workers = design.config.shares_tiles ? max_workers(family_, hardware_, design) : 0;
      bound = std::max(bound, workspace_layout(*definition_of<GemmProblem>(largest), design).partial_sums +
                                  partial_sum_bytes(design, workers));
    }
    return static_cast<std::size_t>(bound);
  }

 private:
  GemmProblem family_;
  Hardware hardware_;
  std::vector<Design> designs_;
};

class GemmOperation final : public DefinedProblem<GemmProblem> {
 public:
  using DefinedProblem::DefinedProblem;

  [[nodiscard]] std::string to_json() const override { return gemm::to_json(definition()); }
  [[nodiscard]] std::vector<Operand> operands() const override { return gemm::operands(definition()); }

  [[nodiscard]] std::string family() const override {
    if (definition().is_empty()) return "gemm, empty";
    const GemmProblem family = family_of(definition());
    return "gemm" + bytes_of<GemmKey>(family);
  }

  [[nodiscard]] std::unique_ptr<Menu> menu(const Target& target) const override {
    return std::make_unique<GemmMenu>(definition(), target);
  }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> candidates(const Target& target,
                                                              std::size_t count) const override {
    if (definition().is_empty()) return {};
    return rank(definition(), Hardware::of(target, definition().max_sms), designs_for(definition(), target),
                count);
  }

  [[nodiscard]] std::shared_ptr<const Problem> pinned(const std::string& config) const override {
    GemmProblem problem = definition();
    problem.config.pin(config);
    return make_problem(problem);
  }
};

}  // namespace

std::shared_ptr<const Problem> make_problem(const GemmProblem& problem) {
  return std::make_shared<GemmOperation>(problem);
}

}  // namespace jitgemm::ops::gemm
