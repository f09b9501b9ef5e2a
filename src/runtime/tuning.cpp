#include <jitgemm/tuning.hpp>

#include "base/error.hpp"
#include "runtime/state.hpp"

namespace jitgemm {

std::string keep_winner(const Plan& plan, Runtime* runtime) {
  if (plan.kernels().empty()) refuse("{} is empty, so it has no kernel to tune", plan.problem().to_json());
  return runtime::state_of(runtime).tuning().keep(plan.problem().definition(), plan.target(), plan.config());
}

}  // namespace jitgemm
