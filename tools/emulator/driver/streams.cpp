// Streams and events. Work runs as soon as it is queued, so there is never any to wait for.
#include "driver/state.hpp"

namespace jitgemm::emulator {
namespace {

/// Work on the legacy stream waits for the context's blocking streams, which a capture cannot express.
Stream& stream_to_use(CUstream handle) {
  Stream& stream = stream_at(handle);
  if (stream.kind != Stream::Kind::legacy) return stream;
  for (auto& [other_handle, other] : state().streams.all) {
    if (other.context == stream.context && other.kind == Stream::Kind::blocking) {
      refuse_if_capturing(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
  }
  return stream;
}

Event& event_to_read(CUevent handle) {
  refuse_if_unsafe_in_capture();
  Event& event = state().events.at(handle);
  if (event.captured) refuse(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  return event;
}

}  // namespace

Stream& stream_at(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) {
    handle = state().contexts.at(current_context()).legacy_stream;
  } else if (handle == CU_STREAM_PER_THREAD) {
    thread_local const std::uint64_t thread = unique_id();
    CUstream& own = state().contexts.at(current_context()).per_thread_streams[thread];
    if (own == nullptr) api::cuStreamCreate(&own, CU_STREAM_DEFAULT);
    handle = own;
  }
  return state().streams.at(handle);
}

void enqueue(CUstream handle, Work work) {
  const std::shared_ptr<Capture>& capture = stream_to_use(handle).capture;
  if (!capture) {
    work();
  } else if (capture->invalidated) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the stream's capture");
  } else {
    state().graphs.at(capture->graph).work.push_back(std::move(work));
  }
}

void api::cuStreamCreate(CUstream* stream, unsigned flags) {
  const bool blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
  *stream = state().streams.add(
      {current_context(), blocking ? Stream::Kind::blocking : Stream::Kind::non_blocking});
}

void api::cuStreamDestroy(CUstream stream) { state().streams.destroy(stream); }

void api::cuStreamSynchronize(CUstream stream) {
  refuse_if_capturing(stream_to_use(stream));
  refuse_if_unsafe_in_capture();
}

void api::cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  Stream& stream = stream_to_use(handle);
  // A graph is replayed in the order of its capture, which keeps every dependency between its branches.
  const std::shared_ptr<Capture> capture = state().events.at(event).capture.lock();
  if (capture != stream.capture) refuse_if_capturing(stream);
  stream.capture = capture;
}

void api::cuStreamGetCtx(CUstream stream, CUcontext* context) { *context = stream_at(stream).context; }

void api::cuStreamGetId(CUstream stream, unsigned long long* id) {
  // Undocumented, but real drivers refuse this on a stream that is capturing, even in relaxed mode.
  refuse_if_capturing(stream_at(stream));
  *id = stream_at(stream).id;
}

void api::cuEventCreate(CUevent* event, unsigned flags) {
  current_context();
  *event = state().events.add({.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0});
}

void api::cuEventDestroy(CUevent event) { state().events.destroy(event); }

void api::cuEventRecord(CUevent event, CUstream stream) {
  Event& record = state().events.at(event);
  record.capture = stream_to_use(stream).capture;
  record.captured = !record.capture.expired();
  record.recorded = std::chrono::steady_clock::now();
}

void api::cuEventQuery(CUevent event) { event_to_read(event); }
void api::cuEventSynchronize(CUevent event) { event_to_read(event); }

void api::cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const auto time_of = [](CUevent handle) {
    const Event& event = event_to_read(handle);
    if (!event.timed || !event.recorded)
      refuse(CUDA_ERROR_INVALID_HANDLE, "the event was not recorded with timing");
    return *event.recorded;
  };
  *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
}

}  // namespace jitgemm::emulator
