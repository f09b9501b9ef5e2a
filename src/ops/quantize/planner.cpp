// quantize() behind the interfaces that the runtime knows.
#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.hpp"
#include "ops/empty_plan.hpp"
#include "ops/quantize/plan.hpp"

namespace jitgemm::ops::quantize {
namespace {

/// A family's menu is the best design at each of these M.
constexpr std::array kSampleRows{16, 2048, 16384};

QuantizeProblem family_of(QuantizeProblem problem) {
  problem.batch = problem.m = 1;
  return problem;
}

/// The pinned design, or else every legal one. It is never empty.
std::vector<Design> designs_for(const QuantizeProblem& problem, const Hardware& hardware) {
  if (!problem.is_pinned()) return search_space(problem, hardware);
  const Design design(problem, hardware, problem.pinned);
  if (const char* rule = design.why_illegal())
    refuse(R"(the config "{}" cannot serve this problem: {})", problem.pinned.to_string(), rule);
  return {design};
}

/// Those of `designs` that can take the problem, fastest first.
std::vector<std::unique_ptr<Plan>> rank(const QuantizeProblem& problem, const Hardware& hardware,
                                        const std::vector<Design>& designs) {
  std::vector<std::unique_ptr<Plan>> plans;
  for (const Design& design : designs) {
    if (const auto work = share_out(problem, hardware, design))
      plans.push_back(std::make_unique<QuantizePlan>(problem, hardware, design, *work));
  }
  if (plans.empty())
    fail(ErrorCode::unsupported, "{} has more tiles than one launch can take; split the call",
         to_json(problem));
  std::ranges::stable_sort(plans, {}, &Plan::predicted_microseconds);
  return plans;
}

class QuantizeMenu final : public Menu {
 public:
  QuantizeMenu(const QuantizeProblem& problem, const Target& target) : hardware_(Hardware::of(target)) {
    if (problem.is_empty()) return;
    const std::vector<Design> all = designs_for(problem, hardware_);
    // Rows that are longer still are served alike, and might make more tiles than a launch can take.
    constexpr std::int32_t kLongestSample = 1 << 20;
    QuantizeProblem sample = family_of(problem);
    sample.n = std::min(sample.n, kLongestSample);
    for (const int rows : kSampleRows) {
      sample.m = rows;
      const Config best = Config::parse(rank(sample, hardware_, all).front()->config());
      if (std::ranges::count(designs_, best, &Design::config) == 0)
        designs_.emplace_back(problem, hardware_, best);
    }
  }

  [[nodiscard]] std::vector<KernelSpec> kernels() const override {
    std::vector<KernelSpec> all;
    for (const Design& design : designs_) std::ranges::move(kernels_of(design), std::back_inserter(all));
    return all;
  }

  [[nodiscard]] std::unique_ptr<Plan> choose(const Problem& problem) const override {
    if (designs_.empty()) return std::make_unique<EmptyPlan>();
    return std::move(rank(*definition_of<QuantizeProblem>(problem), hardware_, designs_).front());
  }

  [[nodiscard]] std::size_t workspace_bound(const Problem& largest) const override {
    std::size_t bound = 0;
    for (const Design& design : designs_)
      bound = std::max(bound, measurement_bound(*definition_of<QuantizeProblem>(largest), hardware_, design));
    return bound;
  }

 private:
  Hardware hardware_;
  std::vector<Design> designs_;
};

class QuantizeOperation final : public DefinedProblem<QuantizeProblem> {
 public:
  using DefinedProblem::DefinedProblem;

  [[nodiscard]] std::string to_json() const override { return quantize::to_json(definition()); }
  [[nodiscard]] std::vector<Operand> operands() const override { return quantize::operands(definition()); }

  [[nodiscard]] std::string family() const override {
    return definition().is_empty() ? "quantize, empty" : "quantize" + bytes_of(family_of(definition()));
  }

  [[nodiscard]] std::unique_ptr<Menu> menu(const Target& target) const override {
    return std::make_unique<QuantizeMenu>(definition(), target);
  }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> candidates(const Target& target,
                                                              std::size_t count) const override {
    if (definition().is_empty()) return {};
    const Hardware hardware = Hardware::of(target);
    std::vector<std::unique_ptr<Plan>> plans =
        rank(definition(), hardware, designs_for(definition(), hardware));
    plans.resize(std::min(count, plans.size()));
    return plans;
  }

  [[nodiscard]] std::shared_ptr<const Problem> pinned(const std::string& config) const override {
    QuantizeProblem problem = definition();
    problem.pin(config);
    return make_problem(problem);
  }
};

}  // namespace

std::shared_ptr<const Problem> make_problem(const QuantizeProblem& problem) {
  return std::make_shared<QuantizeOperation>(problem);
}

}  // namespace jitgemm::ops::quantize
