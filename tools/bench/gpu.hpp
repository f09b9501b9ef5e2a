// The device that is measured, and memory on it.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include <jitgemm/settings.hpp>

#include "cuda/driver.hpp"

namespace jitgemm::bench {

[[nodiscard]] std::string device_name(const cuda::Driver& driver, int ordinal = 0);
[[nodiscard]] bool is_emulator(const std::string& device_name);

/// The first device, with its primary context made current, and one stream that all work goes to.
class Gpu {
 public:
  explicit Gpu(const Settings& settings);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  [[nodiscard]] const cuda::Driver& driver() const { return driver_; }
  [[nodiscard]] CUstream stream() const { return stream_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  /// Throws ErrorCode::unsupported on the emulator, whose times say nothing about a GPU.
  void refuse_emulator() const;
  void synchronize() const;
  /// Returns once the bytes have arrived, since the stream would not wait for them.
  void upload(CUdeviceptr destination, std::span<const std::byte> bytes) const;
  /// Whether a kernel's fault has ended the context. Only a new process can use the GPU after that.
  [[nodiscard]] bool is_lost() const { return driver_.cuCtxSynchronize() != CUDA_SUCCESS; }

 private:
  Settings settings_;
  const cuda::Driver& driver_;
  std::string name_;
  CUstream stream_ = nullptr;
};

class Buffer {
 public:
  explicit Buffer(const Gpu& gpu) : driver_(gpu.driver()) {}
  ~Buffer() { release(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// Grows to at least `bytes`. Growing loses the contents.
  void reserve(std::size_t bytes);

  [[nodiscard]] CUdeviceptr address() const { return address_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  void release();

  const cuda::Driver& driver_;
  CUdeviceptr address_ = 0;
  std::size_t bytes_ = 0;
};

[[nodiscard]] inline void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace jitgemm::bench
