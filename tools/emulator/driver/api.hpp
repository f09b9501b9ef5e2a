// The driver's entry points. Each is declared here from the library's own list, so that a missing one does
// not link. It returns nothing and fails by throwing; entry_points.cpp adds the lock and the result code.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "cuda/driver.hpp"

namespace jitgemm::emulator {

class Refusal : public std::runtime_error {
 public:
  Refusal(CUresult result, const std::string& reason) : std::runtime_error(reason), code(result) {}

  CUresult code;
};

template <class... Arguments>
[[noreturn]] void refuse(CUresult code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Refusal(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

namespace api {

template <class Pointer>
struct Body;
template <class... Arguments>
struct Body<CUresult (*)(Arguments...)> {
  using Type = void(Arguments...);
};

#define JITGEMM_DECLARE(name, since) Body<PFN_##name##_v##since>::Type name;
JITGEMM_DRIVER_FUNCTIONS(JITGEMM_DECLARE)
#undef JITGEMM_DECLARE

}  // namespace api
}  // namespace jitgemm::emulator
