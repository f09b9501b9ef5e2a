// One kernel on its way from a specification to the GPU.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "ops/operation.hpp"
#include "runtime/services.hpp"
#include "runtime/site.hpp"

namespace jitgemm::runtime {

/// Gives the command that would put a missing kernel into the cache.
using Cure = std::function<std::string()>;

/// Thread-safe. What it loads stays loaded for the life of the process, since a graph may hold it.
class Kernel {
 public:
  Kernel(std::shared_ptr<Services> services, ops::KernelSpec spec, std::string architecture)
      : services_(std::move(services)), spec_(std::move(spec)), architecture_(std::move(architecture)) {}

  [[nodiscard]] const ops::KernelSpec& spec() const { return spec_; }
  [[nodiscard]] Program program() const { return spec_.generate(); }
  [[nodiscard]] std::string ptx() const { return services_->compiler.ptx(program(), architecture_); }
  [[nodiscard]] bool is_cached() const { return services_->compiler.is_cached(program(), architecture_); }

  /// From the cache, or else compiled.
  std::shared_ptr<const jit::Cubin> cubin(const Cure& cure = {}) const {
    return services_->compiler.cubin(program(), architecture_, cure);
  }

  [[nodiscard]] bool is_loaded_on(CUdevice device) const {
    return (devices_.load(std::memory_order_acquire) & bit_of(device)) != 0;
  }

  /// Compiles if need be, and loads into the site's context.
  void load(const Site& site, const Cure& cure = {});

  /// What to launch, in any context of a device that it is loaded on.
  [[nodiscard]] CUfunction handle() const { return reinterpret_cast<CUfunction>(handle_); }

 private:
  /// Devices past the 64th have no bit, and so take the slow way each time.
  static std::uint64_t bit_of(CUdevice device) { return device < 64 ? std::uint64_t{1} << device : 0; }

  std::shared_ptr<Services> services_;
  ops::KernelSpec spec_;
  std::string architecture_;

  std::mutex loading_;
  CUkernel handle_ = nullptr;  ///< Belongs to no context, so it survives the destruction of any.
  std::atomic<std::uint64_t> devices_ = 0;
};

}  // namespace jitgemm::runtime
