// The public functions of gemm(), grouped_gemm() and dual_gemm().
#include <span>

#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/gemm.hpp>
#include <jitgemm/grouped_gemm.hpp>
#include <jitgemm/plan.hpp>

#include "base/bounded_list.hpp"
#include "ops/gemm/custom.hpp"
#include "ops/gemm/plan.hpp"
#include "ops/gemm/slots.hpp"
#include "runtime/call.hpp"

namespace jitgemm {
namespace {

using ops::gemm::Call, ops::gemm::GemmPlan, ops::gemm::Role, ops::gemm::Slot, ops::gemm::Slots;

const CustomEpilogue& custom_of(const Gemm& operation) { return operation.epilogue.custom; }
const CustomEpilogue& custom_of(const GroupedGemm& operation) { return operation.epilogue.custom; }
const CustomEpilogue& custom_of(const DualGemm& operation) { return operation.custom; }

/// All the device memory that a call touches, with the output first.
class Pointers {
 public:
  Pointers(const Call& call, const CustomEpilogue& custom, const Launch& launch) {
    const ops::gemm::GemmProblem& problem = call.problem;
    add("out", call.out.data);
    for (const Slot slot : Slots(problem)) {
      const void* data = view_of(call, slot).data;
      if (slot.role == Role::custom_input) {
        add(custom.inputs[slot.index].name, data);
      } else if (slot.role == Role::custom_output) {
        add(custom.outputs[slot.index].name, data);
      } else if (slot.role != Role::out) {
        add(argument_name(problem, slot), data);
      }
    }
    for (std::size_t index = 0; index < problem.present_products().size(); ++index) {
      const ops::gemm::ProductNames& names = ops::gemm::names_of_product(problem.is_dual(), index);
      add(names.alpha, call.products[index].alpha.device);
      add(names.beta, call.products[index].beta.device);
    }
    for (const Named<Scalar>& scalar : custom.scalars) add(scalar.name, scalar.value.device);
    add("groups", call.groups.data);
    add("the workspace", launch.workspace.data);
  }

  [[nodiscard]] std::span<const runtime::NamedPointer> all() const { return list_.all(); }

 private:
  void add(std::string_view name, const void* pointer) {
    if (pointer != nullptr) list_.add(runtime::NamedPointer{name, pointer});
  }

  /// Two alphas, two betas, the groups and the workspace.
  static constexpr std::size_t kOthers = 6;
  BoundedList<runtime::NamedPointer, Slots::kMost + ops::gemm::kMaxCustomScalars + kOthers> list_;
};

Problem problem_of(const Call& call, const CustomEpilogue& custom) {
  return handle<Problem>(ops::gemm::make_problem(ops::gemm::with_text(call.problem, custom)));
}

template <class Operation>
void plan_and_run(const Operation& operation, const Launch& launch, const Options& options) {
  const Call call = ops::gemm::analyze(operation, options);
  const auto pose = [&](const Call& posed) { return problem_of(posed, custom_of(operation)); };
  runtime::plan_and_run<GemmPlan, ops::gemm::GemmKey>(
      call, Pointers(call, custom_of(operation), launch).all(), pose, launch, options);
}

template <class Operation>
void run_planned(const runtime::Plan& plan, const Operation& operation, const Launch& launch) {
  const Call call = ops::gemm::analyze(operation, {});
  const auto pose = [&](const Call& posed) { return problem_of(posed, custom_of(operation)); };
  runtime::run_planned<GemmPlan, ops::gemm::GemmProblem>(
      plan, call, Pointers(call, custom_of(operation), launch).all(), pose, launch);
}

}  // namespace

Problem problem(const Gemm& operation, const Options& options) {
  return problem_of(ops::gemm::analyze(operation, options), custom_of(operation));
}

Problem problem(const GroupedGemm& operation, const Options& options) {
  return problem_of(ops::gemm::analyze(operation, options), custom_of(operation));
}

Problem problem(const DualGemm& operation, const Options& options) {
  return problem_of(ops::gemm::analyze(operation, options), custom_of(operation));
}

void gemm(const Gemm& operation, const Launch& launch, const Options& options) {
  plan_and_run(operation, launch, options);
}

void gemm(const Input& a, const Input& b, const Output& out, const Launch& launch, const Options& options) {
  gemm(Gemm{.a = a, .b = b, .out = out}, launch, options);
}

void grouped_gemm(const GroupedGemm& operation, const Launch& launch, const Options& options) {
  plan_and_run(operation, launch, options);
}

void dual_gemm(const DualGemm& operation, const Launch& launch, const Options& options) {
  plan_and_run(operation, launch, options);
}

void Plan::run(const Gemm& operation, const Launch& launch) const { run_planned(*state_, operation, launch); }
void Plan::run(const GroupedGemm& operation, const Launch& launch) const {
  run_planned(*state_, operation, launch);
}
void Plan::run(const DualGemm& operation, const Launch& launch) const {
  run_planned(*state_, operation, launch);
}

}  // namespace jitgemm
