// Everything that the driver remembers. One lock, which each entry point holds, guards all of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "driver/api.hpp"
#include "machine/device_memory.hpp"
#include "model.cuh"
#include "targets.hpp"

namespace jitgemm::emulator {

/// A number that no other call returns, and that is never one of CUDA's special handles.
std::uint64_t unique_id();

/// The objects behind one type of handle. A handle is never reused, so a stale one is always an error.
template <class Handle, class Object, CUresult kInvalid = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  Handle add(Object object) {
    const auto handle = reinterpret_cast<Handle>(unique_id());  // NOLINT(performance-no-int-to-ptr)
    all.emplace(handle, std::move(object));
    return handle;
  }

  Object& at(Handle handle) {
    const auto found = all.find(handle);
    if (found == all.end())
      refuse(kInvalid, "the handle {} was destroyed, or never made", static_cast<const void*>(handle));
    return found->second;
  }

  void destroy(Handle handle) {
    at(handle);
    all.erase(handle);
  }

  std::map<Handle, Object> all;
};

struct Context {
  int device;
  std::uint64_t id = unique_id();
  CUstream legacy_stream = nullptr;
  std::map<std::uint64_t, CUstream> per_thread_streams = {};
};

/// A launch, a copy or a fill, with everything that it needs held by value.
using Work = std::function<void()>;

struct Graph {
  std::vector<Work> work;
  std::vector<std::shared_ptr<void>> user_objects;
};

/// Shared by the stream that began it and those that have joined it.
struct Capture {
  CUstream origin;
  CUgraph graph;
  CUstreamCaptureMode mode;
  std::uint64_t id = unique_id();
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;
};

struct Stream {
  enum class Kind : std::uint8_t { legacy, blocking, non_blocking };

  CUcontext context;
  Kind kind;
  std::uint64_t id = unique_id();
  std::shared_ptr<Capture> capture = {};
};

struct Event {
  bool timed;
  bool captured = false;
  std::weak_ptr<Capture> capture = {};
  std::optional<std::chrono::steady_clock::time_point> recorded = {};
};

struct Library {
  void* shared_object;
  std::map<std::string, CUkernel> kernels = {};
};

struct Kernel {
  std::string name;
  const model::Entry* entry;
  std::map<int, unsigned> shared_limit = {};  ///< By device, where it was raised.
  bool large_clusters = false;
};

struct State {
  // Read from the environment by cuInit.
  const Architecture* architecture = nullptr;
  int sms = 0;
  int devices = 0;
  std::uint64_t seed = 0;

  DeviceMemory memory;
  std::map<int, CUcontext> primary_contexts;
  Handles<CUcontext, Context, CUDA_ERROR_CONTEXT_IS_DESTROYED> contexts;
  Handles<CUstream, Stream> streams;
  Handles<CUevent, Event> events;
  Handles<CUmemoryPool, int> pools;  ///< The device of each.
  Handles<CUgraph, Graph> graphs;
  Handles<CUgraphExec, Graph> executables;
  Handles<CUuserObject, std::vector<std::shared_ptr<void>>> user_objects;  ///< The caller's references.
  Handles<CUlibrary, Library> libraries;
  Handles<CUkernel, Kernel> kernels;
};

/// Refuses before cuInit.
State& state();

/// Refuses if there is no such device.
int checked_device(CUdevice device);

/// Refuses if the calling thread has none, or if it was destroyed.
CUcontext current_context();

/// Resolves the special handles too.
Stream& stream_at(CUstream handle);

/// Runs the work now, or adds it to the stream's capture.
void enqueue(CUstream handle, Work work);

/// The first line of a call that CUDA counts as unsafe while this thread, or any thread in global mode,
/// captures.
void refuse_if_unsafe_in_capture();

/// Invalidates the stream's capture, if it has one, and then refuses.
void refuse_if_capturing(Stream& stream, CUresult code = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

/// Runs the caller's code at the end of this call, when it can no longer deadlock on the driver's lock.
void after_unlock(Work work);

}  // namespace jitgemm::emulator
