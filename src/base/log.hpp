#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include <jitgemm/settings.hpp>

namespace jitgemm {

/// Sends messages to the settings' callback, or else to stderr. Call it with no mutex held: the callback is
/// the application's code.
class Log {
 public:
  explicit Log(const Settings& settings) : level_(settings.log), callback_(settings.log_callback) {}

  template <class... Arguments>
  void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::warning, format, fmt::make_format_args(arguments...));
  }
  template <class... Arguments>
  void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::info, format, fmt::make_format_args(arguments...));
  }
  template <class... Arguments>
  void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::debug, format, fmt::make_format_args(arguments...));
  }

  [[nodiscard]] bool shows(LogLevel level) const { return level <= level_; }

 private:
  void write(LogLevel level, fmt::string_view format, fmt::format_args arguments) const;

  LogLevel level_;
  std::function<void(LogLevel, std::string_view)> callback_;
};

/// As JITGEMM_LOG spells it.
[[nodiscard]] std::string_view name_of(LogLevel level);

}  // namespace jitgemm
