// Lets the library link until the planner, whose definitions replace these, is there. Delete it then.
#include "base/error.hpp"
#include "ops/moe/plan.hpp"

namespace jitgemm::ops::moe {

[[gnu::weak]] std::shared_ptr<const Problem> make_problem(const MoeProblem& /*problem*/) {
  fail(ErrorCode::unsupported, "fused_moe has no planner yet");
}
[[gnu::weak]] const MoeProblem* as_moe(const Problem& /*problem*/) { return nullptr; }
[[gnu::weak]] void MoePlan::bind(const Call& /*call*/, const Scratch& /*scratch*/, Steps& /*steps*/) const {}

}  // namespace jitgemm::ops::moe
