#include "base/log.hpp"

#include <unistd.h>

#include <cstdio>
#include <string>

namespace jitgemm {

std::string_view name_of(LogLevel level) {
  switch (level) {
    case LogLevel::off: return "off";
    case LogLevel::warning: return "warning";
    case LogLevel::info: return "info";
    case LogLevel::debug: return "debug";
  }
  return "unknown";
}

void Log::write(LogLevel level, fmt::string_view format, fmt::format_args arguments) const {
  if (!shows(level)) return;
  const std::string message = fmt::vformat(format, arguments);
  if (callback_) {
    callback_(level, message);
    return;
  }
  // One write, with the process id, because the ranks of a job often share one stderr.
  const std::string line = fmt::format("jitgemm[{}]: {}: {}\n", getpid(), name_of(level), message);
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));
}

}  // namespace jitgemm
