// Device memory for the examples. An application would use cudaMalloc or its framework's tensors. This opens
// the driver that the library uses, so the examples link no CUDA library and also run under `jitgemm
// emulate`.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda.h>

#include <jitgemm/jitgemm.hpp>

namespace example {

/// Calls a driver function, in the form that it had in CUDA 12.0.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const std::string& chosen = jitgemm::Runtime::global().settings().driver;
  static void* const driver = dlopen(chosen.empty() ? "libcuda.so.1" : chosen.c_str(), RTLD_NOW);
  if (driver == nullptr) throw std::runtime_error("no CUDA driver; run this under `jitgemm emulate --`");
  const auto find = reinterpret_cast<decltype(&cuGetProcAddress)>(dlsym(driver, "cuGetProcAddress_v2"));
  void* function = nullptr;
  if (find != nullptr) find(name, &function, 12000, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  if (function == nullptr) throw std::runtime_error(std::string("the CUDA driver lacks ") + name);
  if (const CUresult result = reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)) {
    throw std::runtime_error(std::string(name) + " failed with CUDA error " + std::to_string(result));
  }
}

inline void use_first_gpu() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  call_driver("cuInit", 0U);
  call_driver("cuDeviceGet", &device, 0);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuCtxSetCurrent", context);
}

/// A copy on the device, which lives until the program ends.
template <class T>
void* upload(const std::vector<T>& values) {
  void* memory = nullptr;
  call_driver("cuMemAlloc", &memory, values.size() * sizeof(T));
  call_driver("cuMemcpyHtoD", memory, values.data(), values.size() * sizeof(T));
  return memory;
}

/// Waits for the work on the default stream.
template <class T>
std::vector<T> download(const void* memory, std::size_t count) {
  std::vector<T> values(count);
  call_driver("cuMemcpyDtoH", values.data(), memory, count * sizeof(T));
  return values;
}

}  // namespace example
