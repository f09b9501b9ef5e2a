#include "runtime/plan.hpp"

#include <array>

#include "base/error.hpp"
#include "runtime/cure.hpp"

namespace jitgemm::runtime {
namespace {

void encode(const cuda::Driver& driver, const ops::TensorMapSpec& spec) {
  // The copy engine only moves bits, so but for rounding to tf32 any type of the right size will do.
  const CUtensorMapDataType type = spec.round_to_tf32        ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                   : spec.element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : spec.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                             : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const std::array<cuuint32_t, 3> box{spec.box[0], spec.box[1], 1};
  const std::array<cuuint32_t, 3> element_strides{1, 1, 1};
  JITGEMM_CUDA(driver, cuTensorMapEncodeTiled, reinterpret_cast<CUtensorMap*>(spec.destination), type,
               spec.sizes.size(), const_cast<void*>(spec.base), spec.sizes.data(), spec.stride_bytes.data(),
               box.data(), element_strides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               spec.fetches_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace

Cure Plan::cure() const {
  return [this] { return prewarm_command(problem.definition(), target, operation->config()); };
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
    for (std::size_t i = 0; i < step.tensor_map_count; ++i) encode(site.driver, step.tensor_maps[i]);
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
