#include "runtime/kernel.hpp"

#include <map>

#include "base/fork.hpp"
#include "base/hash.hpp"
#include "base/nvtx.hpp"

namespace jitgemm::runtime {
namespace {

/// Nothing is ever unloaded, so runtimes share what they load, or each new one would take more memory.
CUlibrary library_of(const cuda::Driver& driver, const jit::Cubin& cubin) {
  struct Loaded {
    std::mutex mutex;
    CUlibrary library = nullptr;
  };
  static auto& mutex = *new std::mutex;  // Calls may come from the destructors of other static objects.
  static auto& all = *new std::map<std::pair<const cuda::Driver*, Digest>, Loaded>;
  const Digest digest = hash(cubin.image);
  Loaded& loaded = [&]() -> Loaded& {
    const ForkSafeLock lock(mutex);
    return all[{&driver, digest}];
  }();
  const ForkSafeLock lock(loaded.mutex);
  if (loaded.library == nullptr) {
    JITGEMM_CUDA(driver, cuLibraryLoadData, &loaded.library, cubin.image.data(), nullptr, nullptr, 0, nullptr,
                 nullptr, 0);
  }
  return loaded.library;
}

}  // namespace

void Kernel::load(const Site& site, const Cure& cure) {
  const cuda::Driver& driver = site.driver;
  const Program generated = program();
  const auto compiled = services_->compiler.cubin(generated, architecture_, cure);

  const NvtxRange range("load", generated.name);
  const RelaxedCapture relaxed(driver);
  const ForkSafeLock lock(loading_);
  if (handle_ == nullptr)
    JITGEMM_CUDA(driver, cuLibraryGetKernel, &handle_, library_of(driver, *compiled), generated.name.c_str());
  if (!is_loaded_on(site.device)) {
    JITGEMM_CUDA(driver, cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 spec_.shared_bytes, handle_, site.device);
  }
  // The driver would otherwise put off loading into this context until the first launch.
  CUfunction in_context = nullptr;
  JITGEMM_CUDA(driver, cuKernelGetFunction, &in_context, handle_);
  devices_.fetch_or(bit_of(site.device), std::memory_order_release);
}

}  // namespace jitgemm::runtime
