// Loading and launching kernels.
#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <span>
#include <utility>

#include "driver/state.hpp"
#include "machine/launch.hpp"
#include "nvrtc/host_compiler.hpp"
#include "nvrtc/scratch_folder.hpp"

namespace jitgemm::emulator {
namespace {

constexpr unsigned kDefaultSharedLimit = 48 * 1024;

/// As aligned as any kernel's parameters need to be.
struct alignas(128) ParameterBlock {
  std::array<std::byte, 128> bytes;
};

/// CUDA passes no size. An image ends with its table of sections.
std::string_view whole_image(const void* code) {
  Elf64_Ehdr header{};
  if (std::strncmp(static_cast<const char*>(code), ELFMAG, SELFMAG) == 0)
    std::memcpy(&header, code, sizeof header);
  if (header.e_type != ET_DYN || header.e_machine == EM_CUDA) {
    refuse(CUDA_ERROR_INVALID_IMAGE,
           "the emulator runs only what its own compiler made. Set JITGEMM_NVRTC to the same file as "
           "JITGEMM_DRIVER");
  }
  return {static_cast<const char*>(code), header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize};
}

void apply_attribute(const CUlaunchAttribute& attribute, Launch& launch) {
  const auto& value = attribute.value;
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE: return;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      if (value.clusterDim.y != 1 || value.clusterDim.z != 1)
        refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator's clusters have one dimension");
      launch.cluster_size = value.clusterDim.x;
      return;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
      launch.overlaps_previous = value.programmaticStreamSerializationAllowed != 0;
      return;
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of launch attribute {}",
             static_cast<int>(attribute.id));
  }
}

void check_limits(const Launch& launch, const Kernel& kernel) {
  constexpr unsigned kMostBlocks = 0x7FFFFFFF;
  if (launch.blocks == 0 || launch.blocks > kMostBlocks || launch.threads == 0 ||
      launch.threads > kernel.entry->max_threads) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           "{} cannot run as {} blocks of {} threads: it takes 1 to {} blocks of 1 to {}", kernel.name,
           launch.blocks, launch.threads, kMostBlocks, kernel.entry->max_threads);
  }
  const auto raised = kernel.shared_limit.find(launch.device);
  const unsigned shared_limit = raised != kernel.shared_limit.end() ? raised->second : kDefaultSharedLimit;
  if (launch.shared_bytes > shared_limit) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           "{} asks for {} bytes of shared memory, but its limit on device {} is {}. Raise it with "
           "cuKernelSetAttribute",
           kernel.name, launch.shared_bytes, launch.device, shared_limit);
  }
  const bool hopper_or_later = state().architecture->capability >= 90;
  const unsigned largest_cluster = !hopper_or_later ? 1 : kernel.large_clusters ? 16 : 8;
  if (launch.cluster_size == 0 || launch.cluster_size > largest_cluster ||
      launch.blocks % launch.cluster_size != 0) {
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
           "{} has clusters of {}, which must divide its {} blocks and be at most {}", kernel.name,
           launch.cluster_size, launch.blocks, largest_cluster);
  }
  if (launch.overlaps_previous && !hopper_or_later) {
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "{} is launched to overlap the previous kernel, which needs sm_90 or later", kernel.name);
  }
}

}  // namespace

void api::cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* /*jit_options*/,
                            void** /*jit_values*/, unsigned /*jit_count*/, CUlibraryOption* /*options*/,
                            void** /*values*/, unsigned /*count*/) {
  // The loader goes by name, and a folder's name may come round again.
  const std::string name = fmt::format("kernel-{}.so", unique_id());
  const ScratchFolder folder;
  folder.write(name, whole_image(code));
  void* shared_object = dlopen(folder.path(name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (shared_object == nullptr)
    refuse(CUDA_ERROR_INVALID_IMAGE, "{}", dlerror());  // NOLINT(concurrency-mt-unsafe)
  *library = state().libraries.add({shared_object});
}

void api::cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  Library& library = state().libraries.at(handle);
  const auto* entry = static_cast<const model::Entry*>(
      dlsym(library.shared_object, fmt::format("{}{}", kEntryPrefix, name).c_str()));
  if (entry == nullptr) refuse(CUDA_ERROR_NOT_FOUND, "the image has no kernel named {}", name);
  const auto capability = static_cast<unsigned>(state().architecture->capability);
  if (entry->capability / 10 != capability / 10 || entry->capability > capability) {
    refuse(CUDA_ERROR_NO_BINARY_FOR_GPU, "{} was compiled for sm_{}, but the device is sm_{}", name,
           entry->capability, capability);
  }
  CUkernel& known = library.kernels[name];
  if (known == nullptr) known = state().kernels.add({name, entry});
  *kernel = known;
}

void api::cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  current_context();
  state().kernels.at(kernel);
  *function = reinterpret_cast<CUfunction>(kernel);
}

void api::cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle, CUdevice device) {
  Kernel& kernel = state().kernels.at(handle);
  const unsigned most_shared = state().architecture->shared_kib * 1024;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      if (value < 0 || std::cmp_greater(value, most_shared)) {
        refuse(CUDA_ERROR_INVALID_VALUE, "{} asks for {} bytes of shared memory, but sm_{} allows a block {}",
               kernel.name, value, state().architecture->capability, most_shared);
      }
      kernel.shared_limit[checked_device(device)] = static_cast<unsigned>(value);
      return;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: kernel.large_clusters = value != 0; return;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return;  // A hint.
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of kernel attribute {}",
             static_cast<int>(attribute));
  }
}

void api::cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                           void** /*extra*/) {
  const Kernel& kernel = state().kernels.at(reinterpret_cast<CUkernel>(function));
  if (config->gridDimY != 1 || config->gridDimZ != 1 || config->blockDimY != 1 || config->blockDimZ != 1 ||
      arguments == nullptr) {
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the emulator's grids and blocks have one dimension, and it takes kernelParams");
  }
  Launch launch{.name = kernel.name,
                .entry = kernel.entry,
                .blocks = config->gridDimX,
                .threads = config->blockDimX,
                .cluster_size = 1,
                .shared_bytes = config->sharedMemBytes,
                .overlaps_previous = false,
                .device = state().contexts.at(stream_at(config->hStream).context).device,
                .seed = state().seed};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs))
    apply_attribute(attribute, launch);
  check_limits(launch, kernel);

  std::vector<ParameterBlock> parameters(kernel.entry->parameter_bytes / sizeof(ParameterBlock) + 1);
  std::memcpy(parameters.data(), arguments[0], kernel.entry->parameter_bytes);
  enqueue(config->hStream,
          [launch, parameters = std::move(parameters)] { run(launch, parameters.data(), state().memory); });
}

}  // namespace jitgemm::emulator
