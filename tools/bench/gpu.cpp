#include "bench/gpu.hpp"

#include <array>

#include "base/error.hpp"

namespace jitgemm::bench {

std::string device_name(const cuda::Driver& driver, int ordinal) {
  CUdevice device = 0;
  std::array<char, 256> name{};
  JITGEMM_CUDA(driver, cuDeviceGet, &device, ordinal);
  JITGEMM_CUDA(driver, cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  return name.data();
}

bool is_emulator(const std::string& device_name) { return device_name.find("emulator") != std::string::npos; }

Gpu::Gpu(const Settings& settings)
    : settings_(settings), driver_(cuda::Driver::open(settings.driver)), name_(device_name(driver_)) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  JITGEMM_CUDA(driver_, cuDeviceGet, &device, 0);
  JITGEMM_CUDA(driver_, cuDevicePrimaryCtxRetain, &context, device);
  JITGEMM_CUDA(driver_, cuCtxSetCurrent, context);
  JITGEMM_CUDA(driver_, cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

Gpu::~Gpu() { driver_.cuStreamDestroy(stream_); }

void Gpu::refuse_emulator() const {
  if (is_emulator(name_)) {
    fail(ErrorCode::unsupported,
         "the device is '{}', whose times say nothing about a GPU; run this on a real one", name_);
  }
}

void Gpu::synchronize() const { driver_.check(driver_.cuCtxSynchronize(), "cuCtxSynchronize"); }

void Gpu::upload(CUdeviceptr destination, std::span<const std::byte> bytes) const {
  JITGEMM_CUDA(driver_, cuMemcpyHtoD, destination, bytes.data(), bytes.size());
  synchronize();
}

void Buffer::reserve(std::size_t bytes) {
  if (bytes <= bytes_) return;
  release();
  CUdeviceptr address = 0;
  const CUresult result = driver_.cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    fail(ErrorCode::driver_failed, "the GPU does not have {} MiB free; try a smaller problem", bytes >> 20U);
  }
  driver_.check(result, "cuMemAlloc");
  address_ = address;
  bytes_ = bytes;
}

void Buffer::release() {
  if (address_ != 0) driver_.cuMemFree(address_);
  address_ = 0;
  bytes_ = 0;
}

}  // namespace jitgemm::bench
