// The C functions of Plan.
#include <deque>

#include <jitgemm/plan.hpp>

#include "capi/checks.hpp"
#include "capi/runtime.hpp"
#include "capi/status.hpp"

/// It holds its text from the start, so that it never changes and threads may share it.
struct jitgemm_plan {
  explicit jitgemm_plan(jitgemm::Plan chosen) : plan(std::move(chosen)) {
    for (const jitgemm::Kernel& kernel : plan.kernels()) {
      kernel_names.push_back(kernel_text.emplace_back(kernel.name()).c_str());
      kernel_sources.push_back(kernel_text.emplace_back(kernel.source()).c_str());
    }
  }

  jitgemm::Plan plan;
  std::string config = plan.config();
  std::string description = plan.describe();
  std::deque<std::string> kernel_text;  ///< A deque, since its elements stay in place as it grows.
  std::vector<const char*> kernel_names;
  std::vector<const char*> kernel_sources;
};

using namespace jitgemm::capi;

jitgemm_status jitgemm_plan_create(const char* problem, const char* target, jitgemm_runtime* runtime,
                                   jitgemm_plan** plan) {
  return guarded([&] {
    *required("plan", plan) = nullptr;
    const auto parsed = jitgemm::Problem::parse(required("problem", problem));
    *plan = new jitgemm_plan(jitgemm::plan(parsed, to_target(target, runtime), to_runtime(runtime)));
  });
}

void jitgemm_plan_destroy(jitgemm_plan* plan) { delete plan; }

jitgemm_status jitgemm_plan_describe(const jitgemm_plan* plan, jitgemm_plan_details* details) {
  return guarded([&] {
    required("plan", plan);
    write_sized("details",
                {.size = sizeof(jitgemm_plan_details),
                 .config = plan->config.c_str(),
                 .description = plan->description.c_str(),
                 .workspace_bytes = plan->plan.workspace_bytes(),
                 .kernel_count = plan->kernel_names.size(),
                 .kernel_names = plan->kernel_names.data(),
                 .kernel_sources = plan->kernel_sources.data()},
                details);
  });
}

jitgemm_status jitgemm_plan_compile(const jitgemm_plan* plan) {
  return guarded([&] { required("plan", plan)->plan.compile(); });
}

jitgemm_status jitgemm_plan_load(const jitgemm_plan* plan) {
  return guarded([&] { required("plan", plan)->plan.load(); });
}
