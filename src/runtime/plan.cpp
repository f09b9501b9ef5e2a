#include "runtime/plan.hpp"

#include <array>

#include "base/error.hpp"
#include "runtime/cure.hpp"
#include "runtime/tensor_maps.hpp"

namespace jitgemm::runtime {
Cure Plan::cure() const {
  return [this] { return prewarm_command(behind(problem), target, operation->config()); };
}

void Plan::compile() const {
  for (const auto& kernel : kernels) kernel->cubin(cure());
}

void refuse_other_architecture(const Site& site, const Target& target) {
  if (const Target present = target_of(site.driver, site.device);
      present.capability() != target.capability()) {
    refuse("the plan is for {}, but device {} is {}; plan for Target::current()", target.to_string(),
           site.device, present.to_string());
  }
}

void Plan::load(const Site& site) const {
  refuse_other_architecture(site, target);
  for (const auto& kernel : kernels) kernel->load(site, cure());
}

void Plan::launch(const Site& site, ops::Steps& steps) const {
  for (const ops::Step& step : steps) {
    for (std::size_t i = 0; i < step.tensor_map_count; ++i)
      write_tensor_map(site.driver, step.tensor_maps[i]);
  }
  for (ops::Step& step : steps) {
    if (step.blocks == 0) continue;
    Kernel& kernel = *kernels[step.kernel];
    const ops::KernelSpec& spec = kernel.spec();
    std::array<CUlaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (spec.cluster > 1) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes[count++].value.clusterDim = {static_cast<unsigned>(spec.cluster), 1, 1};
    }
    if (step.dependent_launch) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    const CUlaunchConfig config{.gridDimX = step.blocks,
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = static_cast<unsigned>(spec.threads),
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = static_cast<unsigned>(spec.shared_bytes),
                                .hStream = site.stream,
                                .attrs = attributes.data(),
                                .numAttrs = count};
    void* parameters = step.parameters.data();
    JITGEMM_CUDA(site.driver, cuLaunchKernelEx, &config, kernel.handle(), &parameters, nullptr);
  }
}

}  // namespace jitgemm::runtime
