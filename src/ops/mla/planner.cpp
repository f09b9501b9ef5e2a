// mla_decode() behind the interfaces that the runtime knows.
#include <algorithm>

#include "ops/empty_plan.hpp"
#include "ops/mla/plan.hpp"
#include "ops/mla/source.hpp"

namespace jitgemm::ops::mla {
namespace {

/// Fastest first.
std::vector<MlaPlan> rank(const MlaProblem& problem, const Hardware& hardware,
                          const std::vector<Design>& designs) {
  std::vector<MlaPlan> plans;
  plans.reserve(designs.size());
  for (const Design& design : designs) plans.emplace_back(problem, hardware, design);
  std::ranges::stable_sort(plans, {}, &Plan::predicted_microseconds);
  return plans;
}

class MlaMenu final : public Menu {
 public:
  MlaMenu(const MlaProblem& problem, const Target& target)
      : family_(problem.family()), hardware_(Hardware::of(target)) {
    if (problem.is_empty()) return;
    const std::vector<Design> all = search_space(family_, hardware_);
    MlaProblem sample = family_;
    for (const auto& [batch, length] : {std::pair{64, 4096}, {1, 4096}, {64, 256}}) {
      sample.batch = batch;
      sample.length = length;
      const MlaPlan best = rank(sample, hardware_, all).front();
      if (std::ranges::none_of(
              designs_, [&](const Design& design) { return design.config.to_string() == best.config(); }))
        designs_.push_back(best.design());
      // Kernels differ in the order of their sums.
      if (family_.batch_invariant) break;
    }
  }

  [[nodiscard]] std::vector<KernelSpec> kernels() const override {
    if (designs_.empty()) return {};
    std::vector<KernelSpec> all;
    all.reserve(designs_.size() + kMergeShapes.size());
    for (const Design& design : designs_) all.push_back(attention_kernel(family_, design));
    if (family_.fixed_splits() == 1) return all;
    for (const MergeShape& shape : kMergeShapes) all.push_back(merge_kernel(family_, shape));
    return all;
  }

  [[nodiscard]] std::unique_ptr<Plan> choose(const Problem& problem) const override {
    if (designs_.empty()) return std::make_unique<EmptyPlan>();
    return std::make_unique<MlaPlan>(rank(*definition_of<MlaProblem>(problem), hardware_, designs_).front());
  }

  [[nodiscard]] std::size_t workspace_bound(const Problem& largest) const override {
    // The same kernels serve a table of any width, and this one has a block of keys for every SM.
    constexpr std::int32_t kLong = 1 << 20;
    MlaProblem widest = *definition_of<MlaProblem>(largest);
    widest.length = kLong;
    std::size_t bound = 0;
    for (const Design& design : designs_)
      bound = std::max(bound, MlaPlan(widest, hardware_, design).scratch_size().workspace_bytes);
    return bound;
  }

 private:
  MlaProblem family_;
  Hardware hardware_;
  std::vector<Design> designs_;
};

class MlaOperation final : public DefinedProblem<MlaProblem> {
 public:
  using DefinedProblem::DefinedProblem;

  [[nodiscard]] std::string to_json() const override { return definition().to_json(); }
  [[nodiscard]] std::vector<Operand> operands() const override { return definition().operands(); }

  [[nodiscard]] std::string family() const override {
    return definition().is_empty() ? "mla_decode, empty" : "mla_decode" + bytes_of(definition().family());
  }

  [[nodiscard]] std::unique_ptr<Menu> menu(const Target& target) const override {
    return std::make_unique<MlaMenu>(definition(), target);
  }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> candidates(const Target& target,
                                                              std::size_t count) const override {
    if (definition().is_empty()) return {};
    const Hardware hardware = Hardware::of(target);
    std::vector<std::unique_ptr<Plan>> plans;
    // Another winner for one batch would give its rows other bits than they have in the rest.
    if (definition().batch_invariant && count > 0) {
      plans.push_back(menu(target)->choose(*this));
      return plans;
    }
    for (const MlaPlan& plan : rank(definition(), hardware, search_space(definition(), hardware))) {
      if (plans.size() < count) plans.push_back(std::make_unique<MlaPlan>(plan));
    }
    return plans;
  }

  [[nodiscard]] std::shared_ptr<const Problem> pinned(const std::string& config) const override {
    MlaProblem problem = definition();
    problem.config.pin(config);
    return make_problem(problem);
  }
};

}  // namespace

std::shared_ptr<const Problem> make_problem(const MlaProblem& problem) {
  return std::make_shared<MlaOperation>(problem);
}

}  // namespace jitgemm::ops::mla
