// The public classes that are the same for every operation. Each is a handle on something in this folder.
#include <jitgemm/plan.hpp>
#include <jitgemm/runtime.hpp>

#include "runtime/state.hpp"

namespace jitgemm {

std::string_view version() { return JITGEMM_VERSION; }

Runtime::Runtime(Settings settings) : state_(std::make_shared<runtime::State>(std::move(settings))) {}

Runtime& Runtime::global() {
  static auto& runtime = *new Runtime;  // Calls may come from the destructors of other static objects.
  return runtime;
}

const Settings& Runtime::settings() const { return state_->services().settings; }
Statistics Runtime::statistics() const { return state_->services().compiler.statistics(); }

Target Target::current(Runtime* runtime) {
  const cuda::Driver& driver = runtime::state_of(runtime).services().driver();
  CUcontext context = nullptr;
  CUdevice device = 0;
  JITGEMM_CUDA(driver, cuCtxGetCurrent, &context);
  if (context != nullptr) JITGEMM_CUDA(driver, cuCtxGetDevice, &device);
  return runtime::target_of(driver, device);
}

std::string Problem::to_json() const { return state_->to_json(); }
std::vector<Operand> Problem::operands() const { return state_->operands(); }

std::string Kernel::name() const { return state_->program().name; }
std::string Kernel::source() const { return state_->program().source; }
std::string Kernel::standalone_source() const { return jit::standalone_source(state_->program()); }
std::string Kernel::ptx() const { return state_->ptx(); }
std::string Kernel::cubin() const { return state_->cubin()->image; }

Resources Kernel::resources() const {
  const auto cubin = state_->cubin();
  return {state_->spec().threads, state_->spec().shared_bytes, cubin->registers, cubin->stack_bytes,
          cubin->spill_bytes};
}

Problem Plan::problem() const { return state_->problem; }
Target Plan::target() const { return state_->target; }
std::string Plan::config() const { return state_->operation->config(); }
double Plan::predicted_microseconds() const { return state_->operation->predicted_microseconds(); }
std::string Plan::describe() const { return state_->operation->describe(); }
std::vector<Kernel> Plan::kernels() const {
  std::vector<Kernel> kernels;
  kernels.reserve(state_->kernels.size());
  for (const auto& kernel : state_->kernels) kernels.push_back(handle<Kernel>(kernel));
  return kernels;
}
std::size_t Plan::workspace_bytes() const {
  return runtime::workspace_bytes_for(state_->operation->scratch_size());
}
void Plan::compile() const { state_->compile(); }
void Plan::load() const { state_->load(runtime::Site(state_->services->driver(), nullptr, {})); }

void Plan::run(const std::vector<void*>& operands, const Launch& launch) const {
  if (state_->kernels.empty()) return;
  const std::vector<Operand> expected = problem().operands();
  std::vector<runtime::NamedPointer> pointers{{"the workspace", launch.workspace.data}};
  for (std::size_t i = 0; i < std::min(operands.size(), expected.size()); ++i) {
    if (expected[i].bytes > 0) pointers.push_back({expected[i].name, operands[i]});
  }
  const runtime::Site site(state_->services->driver(), launch.stream, pointers);
  state_->run(site, launch.workspace, [&](const ops::Scratch& scratch, ops::Steps& steps) {
    state_->operation->bind(operands, scratch, steps);
  });
}

Plan plan(const Problem& problem, const Target& target, Runtime* runtime) {
  return handle<Plan>(runtime::state_of(runtime).plan(problem, target));
}

std::vector<Plan> candidates(const Problem& problem, const Target& target, std::size_t count,
                             Runtime* runtime) {
  std::vector<Plan> plans;
  for (auto& operation : behind(problem).candidates(target, count)) {
    plans.push_back(handle<Plan>(runtime::state_of(runtime).adopt(problem, target, std::move(operation))));
  }
  return plans;
}

}  // namespace jitgemm
