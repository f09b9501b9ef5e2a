// Device memory, streams and graphs for tests of operations, on whichever backend they run.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include <jitgemm/runtime.hpp>

#include "cuda/driver.hpp"

namespace jitgemm::testing {

/// The backend's driver. The first device's primary context becomes current if the thread has none.
const cuda::Driver& driver();

/// A runtime on the backend, shared by the tests of one program.
Runtime& shared_runtime();

/// Waits for all work in the current context.
void synchronize();

class DeviceBuffer {
 public:
  explicit DeviceBuffer(std::size_t bytes);
  ~DeviceBuffer();
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// These three wait for the context's earlier work, and for their own.
  void upload(const void* source, std::size_t bytes, std::size_t offset = 0) const;
  [[nodiscard]] std::vector<std::byte> download(std::size_t bytes, std::size_t offset = 0) const;
  void fill(unsigned char byte) const;

 private:
  std::byte* data_ = nullptr;
  std::size_t size_;
};

class Stream {
 public:
  Stream();
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  [[nodiscard]] CUstream get() const { return stream_; }
  /// Later work waits for what `other` holds now. In a capture, this makes a branch or joins one.
  void wait_for(const Stream& other) const;

 private:
  CUstream stream_ = nullptr;
};

/// What `queue` puts on the stream, captured and instantiated.
class Graph {
 public:
  Graph(const Stream& stream, const std::function<void()>& queue,
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void launch(const Stream& stream) const;

 private:
  CUgraphExec executable_ = nullptr;
};

}  // namespace jitgemm::testing
