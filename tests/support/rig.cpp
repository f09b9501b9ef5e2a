#include "support/rig.hpp"

#include <fmt/core.h>

#include "jit/compiler.hpp"
#include "jit/embedded_headers.hpp"
#include "ops/wgmma_header.hpp"

namespace jitgemm::testing {
namespace {

struct Params {
  alignas(128) CUtensorMap in_map;
  alignas(128) CUtensorMap out_map;
  void* in;
  void* out;
  std::array<std::uint32_t, 8> arguments;
};

constexpr std::string_view kDeviceSide = R"(
namespace ptx = jitgemm::kernels::ptx;
using jitgemm::kernels::Bf16;
using jitgemm::kernels::E4m3;
using jitgemm::kernels::E5m2;
using jitgemm::kernels::F16;
using jitgemm::kernels::Packet;
using jitgemm::kernels::Tf32;
using jitgemm::kernels::Words;
using jitgemm::kernels::std::bit_cast;

struct Params {
  jitgemm::kernels::CUtensorMap in_map, out_map;
  const unsigned* in;
  unsigned* out;
  unsigned arguments[8];
};
)";

void encode(const cuda::Driver& driver, CUtensorMap& map, const std::optional<RigMap>& spec, void* base) {
  if (!spec) return;
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  JITGEMM_CUDA(driver, cuTensorMapEncodeTiled, &map, spec->type, 3, base, spec->sizes.data(),
               spec->stride_bytes.data(), spec->box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
               spec->swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace

Program rig_program(std::string name, std::string_view kernels, std::vector<Header> generated) {
  std::string source;
  for (const jit::HeaderView& header : jit::embedded_headers()) {
    if (header.name.starts_with("ptx/") || header.name == "tile/accumulate.cuh")
      source += fmt::format("#include \"{}\"\n", header.name);
  }
  if (generated.empty()) generated.push_back(ops::wgmma_header({}));
  return {std::move(name), fmt::format("{}{}{}", source, kDeviceSide, kernels), std::move(generated)};
}

DeviceWords::DeviceWords(const cuda::Driver& driver, const Words& words)
    : driver_(&driver), count_(words.size()) {
  if (words.empty()) return;
  JITGEMM_CUDA(driver, cuMemAlloc, &address_, count_ * 4);
  JITGEMM_CUDA(driver, cuMemcpyHtoD, address_, words.data(), count_ * 4);
}

Words DeviceWords::read() const {
  Words words(count_);
  if (count_ > 0) JITGEMM_CUDA(*driver_, cuMemcpyDtoH, words.data(), address_, count_ * 4);
  return words;
}

Rig::Rig(Settings settings) : driver(cuda::Driver::open(settings.driver)), settings_(std::move(settings)) {
  CUcontext context = nullptr;
  JITGEMM_CUDA(driver, cuDevicePrimaryCtxRetain, &context, 0);
  JITGEMM_CUDA(driver, cuCtxSetCurrent, context);
}

int Rig::capability() const {
  int major = 0;
  int minor = 0;
  JITGEMM_CUDA(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  JITGEMM_CUDA(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  return major * 10 + minor;
}

CUkernel Rig::load(const Program& program, const std::string& kernel) const {
  const std::string architecture = fmt::format("sm_{}{}", capability(), capability() >= 90 ? "a" : "");
  const auto cubin = jit::Compiler(settings_).cubin(program, architecture);
  CUlibrary library = nullptr;
  CUkernel handle = nullptr;
  JITGEMM_CUDA(driver, cuLibraryLoadData, &library, cubin->image.data(), nullptr, nullptr, 0, nullptr,
               nullptr, 0);
  JITGEMM_CUDA(driver, cuLibraryGetKernel, &handle, library, kernel.c_str());
  return handle;
}

Words Rig::run(const Program& program, const RigLaunch& launch) const {
  CUkernel kernel = load(program, launch.kernel);
  JITGEMM_CUDA(driver, cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               static_cast<int>(launch.shared_bytes), kernel, 0);
  const DeviceWords in(driver, launch.in);
  const DeviceWords out(driver, launch.out);
  Params params{{}, {}, in.data(), out.data(), launch.arguments};
  encode(driver, params.in_map, launch.in_map, in.data());
  encode(driver, params.out_map, launch.out_map, out.data());

  std::vector<CUlaunchAttribute> attributes;
  if (launch.cluster_size > 1) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes.back().value.clusterDim = {launch.cluster_size, 1, 1};
  }
  if (launch.overlaps_previous) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes.back().value.programmaticStreamSerializationAllowed = 1;
  }
  const CUlaunchConfig config{launch.blocks,
                              1,
                              1,
                              launch.threads,
                              1,
                              1,
                              launch.shared_bytes,
                              nullptr,
                              attributes.data(),
                              static_cast<unsigned>(attributes.size())};
  void* argument = &params;
  for (int i = 0; i < launch.times; ++i) {
    JITGEMM_CUDA(driver, cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel), &argument, nullptr);
  }
  driver.check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
  return out.read();
}

}  // namespace jitgemm::testing
