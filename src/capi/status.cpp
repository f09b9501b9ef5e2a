#include "capi/status.hpp"

#include <cxxabi.h>

#include <new>

#include <jitgemm/error.hpp>

#include "capi/per_thread.hpp"

namespace jitgemm::capi {
namespace {

constexpr const char* kNoMemory = "the host is out of memory";

/// Stands in for PerThread::message while there is none, or no room for one.
thread_local const char* fixed_message = "";

jitgemm_status report(jitgemm_status status, const char* message) {
  try {
    per_thread().message = message;
    fixed_message = nullptr;
  } catch (const std::bad_alloc&) {
    fixed_message = kNoMemory;
  }
  return status;
}

jitgemm_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return JITGEMM_INVALID_ARGUMENT;
    case ErrorCode::unsupported: return JITGEMM_UNSUPPORTED;
    case ErrorCode::unavailable: return JITGEMM_UNAVAILABLE;
    case ErrorCode::compile_failed: return JITGEMM_COMPILE_FAILED;
    case ErrorCode::cache_miss: return JITGEMM_CACHE_MISS;
    case ErrorCode::driver_failed: return JITGEMM_DRIVER_FAILED;
    case ErrorCode::io_failed: return JITGEMM_IO_FAILED;
  }
  return JITGEMM_UNEXPECTED;
}

}  // namespace

jitgemm_status status_of_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(JITGEMM_OUT_OF_HOST_MEMORY, kNoMemory);
  } catch (const std::exception& error) {
    return report(JITGEMM_UNEXPECTED, error.what());
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is exiting or was cancelled, and glibc aborts if that is stopped.
#endif
  } catch (...) {
    return report(JITGEMM_UNEXPECTED, "something that is not a std::exception was thrown");
  }
}

}  // namespace jitgemm::capi

const char* jitgemm_last_error() {
  using namespace jitgemm::capi;
  try {
    return fixed_message != nullptr ? fixed_message : per_thread().message.c_str();
  } catch (const std::bad_alloc&) {
    return kNoMemory;
  }
}
