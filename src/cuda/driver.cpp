#include "cuda/driver.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "cuda/shared_library.hpp"
#include "cuda/version.hpp"

namespace jitgemm::cuda {
namespace {

constinit std::mutex drivers_mutex;

struct Installation {
  PFN_cuGetProcAddress_v12000 get_address = nullptr;
  std::string path;
  int version = 0;    ///< 0 if there is no driver.
  std::string tried;  ///< A line for each place that held none.

  /// Null if the driver lacks the function.
  template <class Pointer>
  Pointer function(const char* name, int since) const {
    void* address = nullptr;
    CUdriverProcAddressQueryResult status = {};
    const bool found =
        get_address != nullptr &&
        get_address(name, &address, since, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &status) == CUDA_SUCCESS;
    return found ? reinterpret_cast<Pointer>(address) : nullptr;
  }
};

std::vector<std::string> places(const std::string& library) {
  if (!library.empty()) return {library};
  // Kubernetes and WSL mount the driver in folders that the loader often does not search.
  return {"libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"};
}

/// Opens the library without initialising it.
Installation find_installation(const std::string& library) {
  Installation found;
  for (const std::string& place : places(library)) {
    const SharedLibrary opened(place);
    if (opened) {
      found.get_address = opened.function<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
      // A driver too old for cuGetProcAddress_v2 still exports this one, so the error can give its version.
      auto get_version = opened.function<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion");
      if (get_version == nullptr)
        get_version = found.function<decltype(get_version)>("cuDriverGetVersion", 2020);
      if (int version = 0; get_version != nullptr && get_version(&version) == CUDA_SUCCESS && version > 0) {
        found.version = version;
        found.path = opened.path();
        break;
      }
    }
    found.tried += fmt::format("\n  {}: {}", place, opened ? "a stub, or not a CUDA driver" : opened.error());
  }
  return found;
}

Driver bind(const std::string& library) {
  const Installation found = find_installation(library);
  if (found.version == 0) {
    fail(ErrorCode::unavailable,
         "no CUDA driver was found. Running kernels needs an NVIDIA driver for CUDA {} or later (release "
         "550): "
         "install one, give the container access to the GPU, or set JITGEMM_DRIVER to its libcuda.so.1. "
         "Tried:{}",
         version_text(kOldestVersion), found.tried);
  }
  if (found.version < kOldestVersion) {
    fail(ErrorCode::unavailable,
         "the driver {} supports CUDA {}, but {} or later is needed. Install release 550 or later",
         found.path, version_text(found.version), version_text(kOldestVersion));
  }

  Driver driver;
  driver.path = found.path;
  driver.version = found.version;
  const auto resolve = [&]<class Pointer>(Pointer& pointer, const char* name, int since) {
    pointer = found.function<Pointer>(name, since);
    if (pointer == nullptr)
      fail(ErrorCode::unavailable, "the driver {} lacks {}. Reinstall it", found.path, name);
  };
#define JITGEMM_RESOLVE(name, since) resolve(driver.name, #name, since);
  JITGEMM_DRIVER_FUNCTIONS(JITGEMM_RESOLVE)
#undef JITGEMM_RESOLVE
  return driver;
}

}  // namespace

const Driver& Driver::open(const std::string& library) {
  const ForkSafeLock lock(drivers_mutex);
  // Never destroyed, so that other static destructors may still make calls.
  static auto& drivers = *new std::map<std::string, Driver>;
  if (const auto known = drivers.find(library); known != drivers.end()) {
    known->second.refuse_if_forked();
    return known->second;
  }

  Driver driver = bind(library);
  int devices = 0;
  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&devices);
  if (result == CUDA_SUCCESS && devices == 0) result = CUDA_ERROR_NO_DEVICE;
  if (result != CUDA_SUCCESS) {
    const bool forked = result == CUDA_ERROR_NOT_INITIALIZED && fork_generation() > 0;
    fail(ErrorCode::unavailable, "the driver {} offers no GPU: {}. {}", driver.path, driver.describe(result),
         forked ? "If the parent of this forked process used CUDA, fork before it does"
                : "Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  driver.generation_ = fork_generation();
  return drivers.emplace(library, std::move(driver)).first->second;
}

int Driver::installed_version(const std::string& library) {
  const ForkDelay delay;
  return find_installation(library).version;
}

void Driver::refuse_if_forked() const {
  if (generation_ != fork_generation()) [[unlikely]] {
    fail(ErrorCode::unavailable,
         "this process was forked after its parent initialised CUDA, and CUDA does not survive a fork. Fork "
         "before the first use of a GPU (planning and prewarming for a named target use none), or spawn a "
         "new process");
  }
}

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* reason = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &reason) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", reason, name);
}

void Driver::report(CUresult result, const char* call) const {
  fail(ErrorCode::driver_failed, "{} failed: {}", call, describe(result));
}

}  // namespace jitgemm::cuda
