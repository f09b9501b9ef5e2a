#include "support/device.hpp"

#include <algorithm>

#include "support/backend.hpp"

namespace jitgemm::testing {
namespace {

CUdeviceptr address_of(const std::byte* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

const cuda::Driver& driver() {
  static const cuda::Driver& opened = cuda::Driver::open(backend_settings().driver);
  CUcontext context = nullptr;
  JITGEMM_CUDA(opened, cuCtxGetCurrent, &context);
  if (context == nullptr) {
    JITGEMM_CUDA(opened, cuDevicePrimaryCtxRetain, &context, 0);
    JITGEMM_CUDA(opened, cuCtxSetCurrent, context);
  }
  return opened;
}

Runtime& shared_runtime() {
  static Runtime runtime(backend_settings());
  return runtime;
}

void synchronize() { driver().check(driver().cuCtxSynchronize(), "cuCtxSynchronize"); }

DeviceBuffer::DeviceBuffer(std::size_t bytes) : size_(bytes) {
  JITGEMM_CUDA(driver(), cuMemAlloc, reinterpret_cast<CUdeviceptr*>(&data_), std::max<std::size_t>(bytes, 1));
}

DeviceBuffer::~DeviceBuffer() { driver().cuMemFree(address_of(data_)); }

void DeviceBuffer::upload(const void* source, std::size_t bytes, std::size_t offset) const {
  synchronize();
  if (bytes > 0) JITGEMM_CUDA(driver(), cuMemcpyHtoD, address_of(data_ + offset), source, bytes);
  synchronize();
}

std::vector<std::byte> DeviceBuffer::download(std::size_t bytes, std::size_t offset) const {
  synchronize();
  std::vector<std::byte> copy(bytes);
  if (bytes > 0) JITGEMM_CUDA(driver(), cuMemcpyDtoH, copy.data(), address_of(data_ + offset), bytes);
  return copy;
}

void DeviceBuffer::fill(unsigned char byte) const {
  synchronize();
  JITGEMM_CUDA(driver(), cuMemsetD8Async, address_of(data_), byte, size_, nullptr);
  synchronize();
}

Stream::Stream() { JITGEMM_CUDA(driver(), cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING); }
Stream::~Stream() { driver().cuStreamDestroy(stream_); }

void Stream::wait_for(const Stream& other) const {
  CUevent event = nullptr;
  JITGEMM_CUDA(driver(), cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  JITGEMM_CUDA(driver(), cuEventRecord, event, other.stream_);
  JITGEMM_CUDA(driver(), cuStreamWaitEvent, stream_, event, 0);
  JITGEMM_CUDA(driver(), cuEventDestroy, event);
}

Graph::Graph(const Stream& stream, const std::function<void()>& queue, CUstreamCaptureMode mode) {
  JITGEMM_CUDA(driver(), cuStreamBeginCapture, stream.get(), mode);
  CUgraph graph = nullptr;
  try {
    queue();
  } catch (...) {
    driver().cuStreamEndCapture(stream.get(), &graph);  // Or every later test would fail too.
    throw;
  }
  JITGEMM_CUDA(driver(), cuStreamEndCapture, stream.get(), &graph);
  JITGEMM_CUDA(driver(), cuGraphInstantiateWithFlags, &executable_, graph, 0);
  JITGEMM_CUDA(driver(), cuGraphDestroy, graph);
}

Graph::~Graph() { driver().cuGraphExecDestroy(executable_); }

void Graph::launch(const Stream& stream) const {
  JITGEMM_CUDA(driver(), cuGraphLaunch, executable_, stream.get());
}

}  // namespace jitgemm::testing
