#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace jitgemm::emulator {

/// Something that the hardware forbids, or would get wrong in silence.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Ends the launch. The report names the running thread and its call, so a message starts with a verb.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fault(fmt::format_string<Arguments...> format,
                                                  Arguments&&... arguments) {
  throw Fault(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace jitgemm::emulator
