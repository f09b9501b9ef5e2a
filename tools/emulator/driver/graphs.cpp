// Stream capture, graphs and the objects that they own.
#include "driver/state.hpp"

namespace jitgemm::emulator {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

}  // namespace

void refuse_if_capturing(Stream& stream, CUresult code) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  refuse(code, "the call is not permitted while a stream is capturing, and has invalidated the capture");
}

void refuse_if_unsafe_in_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (auto& [handle, stream] : state().streams.all) {
    if (!stream.capture || stream.capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    const bool both_global =
        stream.capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (both_global || stream.capture->thread == std::this_thread::get_id()) refuse_if_capturing(stream);
  }
}

void api::cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) { std::swap(*mode, thread_mode); }

void api::cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_at(handle);
  if (stream.kind == Stream::Kind::legacy)
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
  if (stream.capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
  stream.capture = std::make_shared<Capture>(Capture{handle, state().graphs.add({}), mode});
}

void api::cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  *graph = nullptr;
  Stream& stream = stream_at(handle);
  if (!stream.capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  const Capture capture = *stream.capture;
  if (capture.origin != handle) refuse(CUDA_ERROR_ILLEGAL_STATE, "another stream began the capture");
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != std::this_thread::get_id()) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  }
  for (auto& [other_handle, other] : state().streams.all) {
    if (other.capture && other.capture->id == capture.id) other.capture.reset();
  }
  if (capture.invalidated) {
    state().graphs.destroy(capture.graph);
    refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture");
  }
  *graph = capture.graph;
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is the driver's.
void api::cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                 CUgraph* graph, const CUgraphNode** dependencies, size_t* dependency_count) {
  if (dependencies != nullptr || dependency_count != nullptr) {
    refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of a graph's nodes");
  }
  const std::shared_ptr<Capture>& capture = stream_at(handle).capture;
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!capture) return;
  *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (capture->invalidated) return;
  if (id != nullptr) *id = capture->id;
  if (graph != nullptr) *graph = capture->graph;
}
// NOLINTEND(readability-non-const-parameter)

void api::cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  *executable = state().executables.add(state().graphs.at(graph));
}

void api::cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  refuse_if_capturing(stream_at(stream));
  for (const Work& work : state().executables.at(executable).work) enqueue(stream, work);
}

void api::cuGraphExecDestroy(CUgraphExec executable) { state().executables.destroy(executable); }
void api::cuGraphDestroy(CUgraph graph) { state().graphs.destroy(graph); }

void api::cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destroy, unsigned references,
                             unsigned flags) {
  if (flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC || references == 0) {
    refuse(CUDA_ERROR_INVALID_VALUE, "a user object needs CU_USER_OBJECT_NO_DESTRUCTOR_SYNC and a reference");
  }
  const std::shared_ptr<void> reference(
      data, [destroy](void* own) { after_unlock([destroy, own] { destroy(own); }); });
  *object = state().user_objects.add(std::vector(references, reference));
}

void api::cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  std::vector<std::shared_ptr<void>>& references = state().user_objects.at(object);
  const std::size_t moved = (flags & CU_GRAPH_USER_OBJECT_MOVE) != 0 ? count : 0;
  if (count == 0 || moved > references.size()) {
    refuse(CUDA_ERROR_INVALID_VALUE, "the count is {}, and the caller holds {} references", count,
           references.size());
  }
  state().graphs.at(graph).user_objects.push_back(references.front());
  references.resize(references.size() - moved);
  if (references.empty()) state().user_objects.destroy(object);
}

}  // namespace jitgemm::emulator
