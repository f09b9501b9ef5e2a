// Initialisation, devices and contexts.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <limits>

#include "driver/state.hpp"

namespace jitgemm::emulator {
namespace {

constinit State* initialised = nullptr;

/// The calling thread's contexts, the current one on top.
struct ContextStack {
  std::array<CUcontext, 32> contexts{};
  std::size_t size = 0;

  [[nodiscard]] CUcontext top() const { return size == 0 ? nullptr : contexts[size - 1]; }
};
thread_local ContextStack stack;

std::string_view variable(const char* name, std::string_view otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr || *value == '\0' ? otherwise : value;
}

template <class Integer>
bool read_number(std::string_view text, Integer least, Integer& value) {
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && rest == text.data() + text.size() && value >= least;
}

template <class Integer>
Integer number_in(const char* name, Integer least) {
  const std::string_view text = variable(name, {});
  Integer value = least;
  if (!text.empty() && !read_number(text, least, value)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{} is '{}', but it must be a whole number from {} to {}", name, text,
           least, std::numeric_limits<Integer>::max());
  }
  return value;
}

CUcontext make_context(CUdevice device) {
  CUcontext handle = state().contexts.add({checked_device(device)});
  state().contexts.at(handle).legacy_stream = state().streams.add({handle, Stream::Kind::legacy});
  return handle;
}

}  // namespace

std::uint64_t unique_id() {
  static std::uint64_t last = 0x1000;
  return ++last;
}

State& state() {
  if (initialised == nullptr) refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
  return *initialised;
}

int checked_device(CUdevice device) {
  if (device < 0 || device >= state().devices) {
    refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device {}, as JITGEMM_EMULATOR_DEVICES gives {}", device,
           state().devices);
  }
  return device;
}

CUcontext current_context() {
  if (stack.top() == nullptr) refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  state().contexts.at(stack.top());
  return stack.top();
}

void api::cuInit(unsigned /*flags*/) {
  if (initialised != nullptr) return;
  auto fresh = std::make_unique<State>();
  const std::string_view target = variable("JITGEMM_EMULATOR_TARGET", "sm_90a:4");
  const std::size_t colon = target.find(':');
  fresh->architecture = find_architecture(target.substr(0, colon));
  if (fresh->architecture == nullptr || !read_number(target.substr(colon + 1), 1, fresh->sms)) {
    refuse(
        CUDA_ERROR_INVALID_VALUE,
        "JITGEMM_EMULATOR_TARGET is '{}', but it must be an architecture and an SM count, such as sm_90a:4",
        target);
  }
  fresh->devices = number_in("JITGEMM_EMULATOR_DEVICES", 1);
  fresh->seed = number_in<std::uint64_t>("JITGEMM_EMULATOR_SEED", 0);
  if (number_in("JITGEMM_EMULATOR_HOST_MEMORY", 0) != 0) fresh->memory.admit_host_memory();
  initialised = fresh.release();
}

void api::cuDriverGetVersion(int* version) { *version = kMajorVersion * 1000; }
void api::cuDeviceGetCount(int* count) { *count = state().devices; }
void api::cuDeviceGet(CUdevice* device, int ordinal) { *device = checked_device(ordinal); }

void api::cuDeviceGetName(char* name, int size, CUdevice device) {
  checked_device(device);
  std::snprintf(name, static_cast<std::size_t>(size), "libjitgemm emulator");
}

void api::cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  checked_device(device);
  const auto [capability, shared_kib] = *state().architecture;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = state().sms; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      *value = static_cast<int>(shared_kib * 1024);
      break;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: *value = capability >= 90 ? 1 : 0; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = 1; break;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES: *value = 0; break;
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of device attribute {}",
             static_cast<int>(attribute));
  }
}

void api::cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  CUcontext& primary = state().primary_contexts[checked_device(device)];
  if (primary == nullptr) primary = make_context(device);
  *context = primary;
}

void api::cuCtxCreate(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  *context = make_context(device);
  api::cuCtxPushCurrent(*context);
}

void api::cuCtxDestroy(CUcontext context) {
  if (state().primary_contexts[state().contexts.at(context).device] == context) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "a primary context cannot be destroyed");
  }
  state().contexts.destroy(context);
  std::erase_if(state().streams.all, [&](const auto& stream) { return stream.second.context == context; });
  state().memory.release_all_of(reinterpret_cast<std::uintptr_t>(context));
  if (stack.top() == context) --stack.size;
}

void api::cuCtxGetCurrent(CUcontext* context) {
  state();
  *context = stack.top();
}

void api::cuCtxSetCurrent(CUcontext context) {
  if (context != nullptr) state().contexts.at(context);
  if (stack.size > 0) --stack.size;
  if (context != nullptr) api::cuCtxPushCurrent(context);
}

void api::cuCtxPushCurrent(CUcontext context) {
  state().contexts.at(context);
  if (stack.size == stack.contexts.size()) {
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "this thread has pushed {} contexts. Is a pop missing?", stack.size);
  }
  stack.contexts[stack.size++] = context;
}

void api::cuCtxPopCurrent(CUcontext* context) {
  if (stack.size == 0) refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context to pop");
  if (context != nullptr) *context = stack.top();
  --stack.size;
}

void api::cuCtxGetDevice(CUdevice* device) { *device = state().contexts.at(current_context()).device; }

void api::cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = state().contexts.at(context != nullptr ? context : current_context()).id;
}

void api::cuCtxSynchronize() {
  CUcontext context = current_context();
  for (auto& [handle, stream] : state().streams.all) {
    if (stream.context == context) refuse_if_capturing(stream);
  }
}

}  // namespace jitgemm::emulator
