#include <jitgemm/tuning.hpp>

#include "base/error.hpp"
#include "runtime/state.hpp"

namespace jitgemm {

std::string keep_winner(const Plan& plan) {
  if (plan.kernels().empty()) refuse("{} is empty, so it has no kernel to tune", plan.problem().to_json());
  const runtime::TuningTable table(behind(plan).services->settings);
  return table.keep(behind(plan.problem()), plan.target(), plan.config());
}

}  // namespace jitgemm
