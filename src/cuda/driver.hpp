// The CUDA driver, opened with dlopen on first use.
#pragma once

#include <cstdint>
#include <string>

#include <cuda.h>
#include <cudaTypedefs.h>

// The entry points in use, each with the version of the signature that it is called through.
#define JITGEMM_DRIVER_FUNCTIONS(X)           \
  X(cuInit, 2000)                             \
  X(cuDriverGetVersion, 2020)                 \
  X(cuGetErrorName, 6000)                     \
  X(cuGetErrorString, 6000)                   \
  X(cuDeviceGet, 2000)                        \
  X(cuDeviceGetCount, 2000)                   \
  X(cuDeviceGetName, 2000)                    \
  X(cuDeviceGetAttribute, 2000)               \
  X(cuDevicePrimaryCtxRetain, 7000)           \
  X(cuCtxCreate, 3020)                        \
  X(cuCtxDestroy, 4000)                       \
  X(cuCtxGetCurrent, 4000)                    \
  X(cuCtxSetCurrent, 4000)                    \
  X(cuCtxPushCurrent, 4000)                   \
  X(cuCtxPopCurrent, 4000)                    \
  X(cuCtxGetDevice, 2000)                     \
  X(cuCtxGetId, 12000)                        \
  X(cuCtxSynchronize, 2000)                   \
  X(cuPointerGetAttributes, 7000)             \
  X(cuMemAlloc, 3020)                         \
  X(cuMemFree, 3020)                          \
  X(cuMemGetInfo, 3020)                       \
  X(cuMemPoolCreate, 11020)                   \
  X(cuMemPoolSetAttribute, 11020)             \
  X(cuMemAllocFromPoolAsync, 11020)           \
  X(cuMemFreeAsync, 11020)                    \
  X(cuMemcpyHtoD, 3020)                       \
  X(cuMemcpyDtoH, 3020)                       \
  X(cuMemcpyDtoDAsync, 3020)                  \
  X(cuMemsetD8Async, 3020)                    \
  X(cuStreamCreate, 2000)                     \
  X(cuStreamDestroy, 4000)                    \
  X(cuStreamSynchronize, 2000)                \
  X(cuStreamWaitEvent, 3020)                  \
  X(cuStreamGetCtx, 9020)                     \
  X(cuStreamGetId, 12000)                     \
  X(cuStreamBeginCapture, 10010)              \
  X(cuStreamEndCapture, 10000)                \
  X(cuStreamGetCaptureInfo, 11030)            \
  X(cuThreadExchangeStreamCaptureMode, 10010) \
  X(cuEventCreate, 2000)                      \
  X(cuEventDestroy, 4000)                     \
  X(cuEventRecord, 2000)                      \
  X(cuEventQuery, 2000)                       \
  X(cuEventSynchronize, 2000)                 \
  X(cuEventElapsedTime, 2000)                 \
  X(cuGraphInstantiateWithFlags, 11040)       \
  X(cuGraphLaunch, 10000)                     \
  X(cuGraphExecDestroy, 10000)                \
  X(cuGraphDestroy, 10000)                    \
  X(cuUserObjectCreate, 11030)                \
  X(cuGraphRetainUserObject, 11030)           \
  X(cuLibraryLoadData, 12000)                 \
  X(cuLibraryGetKernel, 12000)                \
  X(cuKernelGetFunction, 12000)               \
  X(cuKernelSetAttribute, 12000)              \
  X(cuLaunchKernelEx, 11060)                  \
  X(cuTensorMapEncodeTiled, 12000)

namespace jitgemm::cuda {

/// An opened and initialised driver. It is never closed.
class Driver {
 public:
  /// Opens `library`, or libcuda.so.1 if that is empty, and calls cuInit; later calls return the same object.
  /// Throws ErrorCode::unavailable if the driver is missing or too old, if it sees no GPU, or in a child that
  /// was forked after it was initialised.
  static const Driver& open(const std::string& library);

  /// The newest CUDA that the driver supports (13000 for 13.0), or 0 if there is no driver. Does not
  /// initialise CUDA, so it is safe before a fork.
  static int installed_version(const std::string& library);

  /// Throws ErrorCode::unavailable in a child that was forked after this driver was initialised.
  void refuse_if_forked() const;

  /// Throws ErrorCode::driver_failed, naming `call` and the driver's reason, unless `result` is success.
  void check(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) [[unlikely]]
      report(result, call);
  }

  std::string path;  ///< The file that was opened.
  int version = 0;

  // cuda.h renames some entry points with macros (cuMemAlloc to cuMemAlloc_v2). The members follow suit.
#define JITGEMM_DECLARE(name, since) PFN_##name##_v##since name = nullptr;
  JITGEMM_DRIVER_FUNCTIONS(JITGEMM_DECLARE)
#undef JITGEMM_DECLARE

 private:
  [[noreturn]] void report(CUresult result, const char* call) const;
  [[nodiscard]] std::string describe(CUresult result) const;

  std::uint32_t generation_ = 0;  ///< fork_generation() when cuInit ran.
};

}  // namespace jitgemm::cuda

/// Calls a driver entry point and throws if it fails.
#define JITGEMM_CUDA(driver, name, ...) (driver).check((driver).name(__VA_ARGS__), #name)
