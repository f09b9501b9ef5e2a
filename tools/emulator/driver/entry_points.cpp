// The driver's one exported function, through which the library finds the rest.
#include <pthread.h>

#include <array>
#include <cstdio>
#include <mutex>
#include <string_view>

#include "driver/state.hpp"
#include "machine/fault.hpp"

namespace jitgemm::emulator {
namespace {

constinit std::mutex mutex;

/// The child of a fork may still ask for the driver's version, though the thread that held the lock is gone.
[[gnu::constructor]] void unlock_in_children() {
  pthread_atfork(nullptr, nullptr, [] { std::construct_at(&mutex); });
}

/// The thread's latest failure, whose reason cuGetErrorString gives in full. Like everything here it has no
/// destructor, since a program's static destructors may still call the driver.
thread_local CUresult last_code = CUDA_SUCCESS;
thread_local std::array<char, 8192> last_reason{};

/// What the call that holds the lock wants done once it has let go.
std::vector<Work>& deferred() {
  static auto& work = *new std::vector<Work>;
  return work;
}

CUresult record(CUresult code, const char* reason) {
  std::snprintf(last_reason.data(), last_reason.size(), "%s", reason);
  return last_code = code;
}

CUresult run_locked(const Work& call) {
  CUresult result = CUDA_SUCCESS;
  std::unique_lock lock(mutex);
  try {
    call();
  } catch (const Refusal& refusal) {
    result = record(refusal.code, refusal.what());
  } catch (const Fault& fault) {
    std::fprintf(stderr, "jitgemm emulator: %s\n", fault.what());
    result = record(CUDA_ERROR_LAUNCH_FAILED, fault.what());
  } catch (const std::exception& error) {
    result = record(CUDA_ERROR_OPERATING_SYSTEM, error.what());
  }
  const std::vector<Work> due = std::exchange(deferred(), {});
  lock.unlock();
  for (const Work& work : due) work();
  return result;
}

template <auto kBody, class... Arguments>
CUresult guarded(Arguments... arguments) {
  return run_locked([&] { kBody(arguments...); });
}

struct EntryPoint {
  std::string_view name;
  int since;
  void* address;
};

}  // namespace

void after_unlock(Work work) { deferred().push_back(std::move(work)); }

void api::cuGetErrorName(CUresult code, const char** name) {
#define JITGEMM_NAME(error) \
  case error: *name = #error; return;
  switch (code) {
    JITGEMM_NAME(CUDA_SUCCESS)
    JITGEMM_NAME(CUDA_ERROR_INVALID_VALUE)
    JITGEMM_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    JITGEMM_NAME(CUDA_ERROR_NOT_INITIALIZED)
    JITGEMM_NAME(CUDA_ERROR_INVALID_DEVICE)
    JITGEMM_NAME(CUDA_ERROR_INVALID_IMAGE)
    JITGEMM_NAME(CUDA_ERROR_INVALID_CONTEXT)
    JITGEMM_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
    JITGEMM_NAME(CUDA_ERROR_OPERATING_SYSTEM)
    JITGEMM_NAME(CUDA_ERROR_INVALID_HANDLE)
    JITGEMM_NAME(CUDA_ERROR_ILLEGAL_STATE)
    JITGEMM_NAME(CUDA_ERROR_NOT_FOUND)
    JITGEMM_NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    JITGEMM_NAME(CUDA_ERROR_LAUNCH_FAILED)
    JITGEMM_NAME(CUDA_ERROR_NOT_SUPPORTED)
    JITGEMM_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    JITGEMM_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    JITGEMM_NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    JITGEMM_NAME(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
    JITGEMM_NAME(CUDA_ERROR_CAPTURED_EVENT)
    JITGEMM_NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE)
    default: refuse(CUDA_ERROR_INVALID_VALUE, "the emulator never returns error {}", static_cast<int>(code));
  }
#undef JITGEMM_NAME
}

void api::cuGetErrorString(CUresult code, const char** reason) {
  api::cuGetErrorName(code, reason);
  if (code != CUDA_SUCCESS && code == last_code) *reason = last_reason.data();
}

}  // namespace jitgemm::emulator

// cuda.h has declared the real name already, so only an alias can carry the visibility.
extern "C" [[gnu::visibility("default")]] CUresult find_entry_point(
    const char* name, void** address, int version, cuuint64_t flags,
    CUdriverProcAddressQueryResult* status) __asm__("cuGetProcAddress_v2");

CUresult find_entry_point(const char* name, void** address, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* status) {
  using namespace jitgemm::emulator;  // NOLINT(google-build-using-namespace)
#define JITGEMM_ENTRY_POINT(name, since) \
  EntryPoint{#name, since, reinterpret_cast<void*>(PFN_##name##_v##since{guarded<api::name>})},
  static const std::array entry_points{JITGEMM_DRIVER_FUNCTIONS(JITGEMM_ENTRY_POINT)};
#undef JITGEMM_ENTRY_POINT

  *address = nullptr;
  for (const EntryPoint& entry_point : entry_points) {
    if (entry_point.name == name && version >= entry_point.since) *address = entry_point.address;
  }
  if (status != nullptr)
    *status = *address != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}
