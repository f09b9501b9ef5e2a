#pragma once

#include <stdexcept>
#include <string>

#include <jitgemm/export.hpp>

namespace jitgemm {

enum class ErrorCode {
  invalid_argument = 1,  ///< An argument, a problem file or a setting breaks a rule.
  unsupported,           ///< The request makes sense, but no kernel serves it on this target.
  unavailable,           ///< The driver, a GPU or NVRTC is missing or too old.
  compile_failed,        ///< NVRTC rejected a kernel; the message holds its log.
  cache_miss,            ///< A kernel is not cached, and Settings::cache_only forbids compiling it.
  driver_failed,         ///< A CUDA driver call failed.
  io_failed,             ///< A file that the caller named could not be read or written.
};

/// The only exception that the library throws, apart from std::bad_alloc.
class JITGEMM_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace jitgemm
