#include "runtime/kernel.hpp"

#include "base/fork.hpp"
#include "base/nvtx.hpp"

namespace jitgemm::runtime {

void Kernel::load(const Site& site, const Cure& cure) {
  const cuda::Driver& driver = site.driver;
  const Program generated = program();
  const auto compiled = services_->compiler.cubin(generated, architecture_, cure);

  const NvtxRange range("load", generated.name);
  const RelaxedCapture relaxed(driver);
  const ForkSafeLock lock(loading_);
  if (handle_ == nullptr) {
    CUlibrary library = nullptr;
    JITGEMM_CUDA(driver, cuLibraryLoadData, &library, compiled->image.data(), nullptr, nullptr, 0, nullptr,
                 nullptr, 0);
    JITGEMM_CUDA(driver, cuLibraryGetKernel, &handle_, library, generated.name.c_str());
  }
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
