#include "runtime/state.hpp"

#include <atomic>

#include "base/fork.hpp"

namespace jitgemm::runtime {
namespace {

std::atomic<std::uint64_t> next_id = 1;

}  // namespace

State::State(Settings settings)
    : id_(next_id++),
      services_(std::make_shared<Services>(std::move(settings))),
      tuning_(services_->settings),
      recorder_(services_->settings) {}

std::shared_ptr<const ops::Menu> State::menu(const jitgemm::Problem& problem, const Target& target) {
  std::string key = target.to_string() + behind(problem).family();
  {
    const ForkSafeLock lock(mutex_);
    if (const auto found = menus_.find(key); found != menus_.end()) return found->second;
  }
  // Threads that race here make equal menus, and the first is kept.
  std::shared_ptr<const ops::Menu> made = behind(problem).menu(target);
  const ForkSafeLock lock(mutex_);
  return menus_.try_emplace(std::move(key), std::move(made)).first->second;
}

std::shared_ptr<Kernel> State::kernel(ops::KernelSpec spec, const Target& target) {
  std::string architecture = target.architecture();
  const ForkSafeLock lock(mutex_);
  std::shared_ptr<Kernel>& kernel = kernels_[architecture + spec.identity];
  if (kernel == nullptr)
    kernel = std::make_shared<Kernel>(services_, std::move(spec), std::move(architecture));
  return kernel;
}

std::unique_ptr<ops::Plan> State::choose(const jitgemm::Problem& problem, const Target& target) {
  const std::shared_ptr<const ops::Problem> winner = tuning_.find(behind(problem), target);
  const jitgemm::Problem chosen = winner != nullptr ? handle<jitgemm::Problem>(winner) : problem;
  return menu(chosen, target)->choose(behind(chosen));
}

std::shared_ptr<const Plan> State::plan(const jitgemm::Problem& problem, const Target& target) {
  std::shared_ptr<const Plan> chosen = adopt(problem, target, choose(problem, target));
  if (!chosen->kernels.empty()) recorder_.record(behind(problem));
  return chosen;
}

std::shared_ptr<const Plan> State::adopt(const jitgemm::Problem& problem, const Target& target,
                                         std::unique_ptr<ops::Plan> operation) {
  std::vector<std::shared_ptr<Kernel>> kernels;
  for (ops::KernelSpec& spec : operation->kernels()) kernels.push_back(kernel(std::move(spec), target));
  return std::make_shared<Plan>(Plan{services_, problem, target, std::move(operation), std::move(kernels)});
}

}  // namespace jitgemm::runtime
