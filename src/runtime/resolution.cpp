#include "runtime/resolution.hpp"

#include <algorithm>
#include <unordered_set>

#include "ops/json/reader.hpp"

namespace jitgemm::runtime {
namespace {

constexpr auto kWalk = ops::ProblemSet::Walk::every_family;

class Resolver {
 public:
  Resolver(State& state, const Target& target) : state_(state), target_(target) {
    for (const auto& [json, winner] : *state.tuning().winners(target))
      tuned_.push_back(ops::read_problem_set(json));
  }

  void add(const ProblemSet& set) {
    bool has_menus = false;
    std::string unsupported;
    behind(set).for_each(kWalk, [&](const auto& problem, bool sampled) {
      try {
        sampled ? add_menu(handle<Problem>(problem)) : add_plan(handle<Problem>(problem));
        has_menus |= sampled;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) throw;
        if (unsupported.empty()) unsupported = behind(set).labels().place + error.what();
      }
    });
    if (!unsupported.empty()) result_.unsupported.push_back({"", set.to_json(), unsupported});

    // A tuned problem within a range may use a kernel that is on no menu.
    for (const ops::ProblemSet& tuned : tuned_) {
      if (has_menus && behind(set).contains(tuned)) add_plan(handle<Problem>(tuned.largest()));
    }
    ++set_;
  }

  Resolution take() { return std::move(result_); }

 private:
  void add_plan(const Problem& problem) {
    const std::unique_ptr<ops::Plan> plan = state_.choose(problem, target_);
    add_kernels(plan->kernels());
    reserve(plan->scratch_size());
  }

  void add_menu(const Problem& problem) {
    const std::shared_ptr<const ops::Menu> menu = state_.menu(problem, target_);
    if (menus_.insert(menu).second) add_kernels(menu->kernels());
    reserve({.workspace_bytes = menu->workspace_bound(behind(problem))});
  }

  void add_kernels(std::vector<ops::KernelSpec> specs) {
    for (ops::KernelSpec& spec : specs) {
      const std::shared_ptr<Kernel> kernel = state_.kernel(std::move(spec), target_);
      if (kernels_.insert(kernel).second) result_.needs.push_back({kernel, set_});
    }
  }

  void reserve(const ops::ScratchSize& size) {
    result_.workspace_bytes = std::max(result_.workspace_bytes, workspace_bytes_for(size));
  }

  State& state_;
  Target target_;
  std::vector<ops::ProblemSet> tuned_;
  std::size_t set_ = 0;
  std::unordered_set<std::shared_ptr<const ops::Menu>> menus_;
  std::unordered_set<std::shared_ptr<Kernel>> kernels_;
  Resolution result_;
};

}  // namespace

Resolution resolve(State& state, const std::vector<ProblemSet>& sets, const Target& target) {
  std::vector<const ops::ProblemSet*> definitions;
  definitions.reserve(sets.size());
  for (const ProblemSet& set : sets) definitions.push_back(&behind(set));
  ops::ProblemSet::refuse_too_many(definitions, kWalk);

  Resolver resolver(state, target);
  for (const ProblemSet& set : sets) resolver.add(set);
  return resolver.take();
}

}  // namespace jitgemm::runtime
