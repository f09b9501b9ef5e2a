// Where a call runs.
#pragma once

#include <span>
#include <string_view>

#include <jitgemm/target.hpp>

#include "cuda/driver.hpp"

namespace jitgemm::runtime {

/// Device memory that a call will touch. A null pointer stands for an absent or empty operand.
struct NamedPointer {
  std::string_view name;
  const void* pointer;
};

/// Makes a call's context current while it lives, and then restores the caller's.
///
/// A real stream decides the context. With a default stream it is the one that owns the operands, or, for
/// memory that has no owner, the thread's own context if that is on their device and else the device's
/// primary context.
class Site {
 public:
  /// Refuses pointers that the GPU cannot reach, and ones on different devices.
  Site(const cuda::Driver& its_driver, CUstream its_stream, std::span<const NamedPointer> pointers);
  ~Site();
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  const cuda::Driver& driver;
  CUstream stream;
  CUcontext context = nullptr;
  CUdevice device = 0;

 private:
  bool pushed_ = false;
};

/// Lets this thread allocate and load while a stream is being captured, on this thread or any other.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const cuda::Driver& driver) : driver_(driver) {
    JITGEMM_CUDA(driver_, cuThreadExchangeStreamCaptureMode, &mode_);
  }
  ~RelaxedCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const cuda::Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

int attribute_of(const cuda::Driver& driver, CUdevice device, CUdevice_attribute attribute);

Target target_of(const cuda::Driver& driver, CUdevice device);

}  // namespace jitgemm::runtime
