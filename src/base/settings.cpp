#include <jitgemm/settings.hpp>

#include <strings.h>

#include <algorithm>
#include <initializer_list>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/spelling.hpp"

namespace jitgemm {
namespace {

/// The value less the blanks around it, such as the CR that an environment file saved on Windows leaves.
std::string read_text(const char* name) { return std::string(trimmed(environment(name))); }

bool is_one_of(const std::string& value, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

/// No shell stands between a Dockerfile or a service file and the variable, so a leading ~ is expanded here.
std::string as_path(const char* name, const std::string& text) {
  std::string path(trimmed(text));
  if (path != "~" && !path.starts_with("~/")) return path;
  const std::string home = environment("HOME");
  if (home.empty()) refuse("{} is '{}', but HOME is not set. Give the full path", name, path);
  return home + path.substr(1);
}

std::string read_path(const char* name) { return as_path(name, environment(name)); }

std::vector<std::string> read_paths(const char* name) {
  std::vector<std::string> paths = environment_list(name);
  for (std::string& path : paths) path = as_path(name, path);
  std::erase(paths, "");
  return paths;
}

bool read_switch(const char* name) {
  const std::string value = read_text(name);
  if (is_one_of(value, {"1", "true", "on", "yes"})) return true;
  if (is_one_of(value, {"", "0", "false", "off", "no"})) return false;
  refuse("{} is '{}', but it is a switch. Set it to 1 or 0 (or true or false, on or off, yes or no)", name,
         value);
}

LogLevel read_level(const char* name) {
  const std::string value = read_text(name);
  if (is_one_of(value, {"off", "none", "false", "no", "0"})) return LogLevel::off;
  if (is_one_of(value, {"", "warning", "warn"})) return LogLevel::warning;
  // Whoever switches the log on wants more than the default.
  if (is_one_of(value, {"info", "on", "true", "yes", "1"})) return LogLevel::info;
  if (is_one_of(value, {"debug", "2"})) return LogLevel::debug;
  refuse("{} is '{}', which is not a log level. Set it to off, warning, info or debug", name, value);
}

std::uint64_t read_size(const char* name, std::uint64_t otherwise) {
  const std::string value = read_text(name);
  return value.empty() ? otherwise : parse_byte_size(name, value);
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  settings.cache_dir = read_path("JITGEMM_CACHE_DIR");
  settings.cache_path = read_paths("JITGEMM_CACHE_PATH");
  settings.cache_max_size = read_size("JITGEMM_CACHE_MAX_SIZE", settings.cache_max_size);
  settings.cache_only = read_switch("JITGEMM_CACHE_ONLY");
  settings.record = read_path("JITGEMM_RECORD");
  settings.log = read_level("JITGEMM_LOG");
  settings.lineinfo = read_switch("JITGEMM_LINEINFO");
  settings.nvrtc = read_path("JITGEMM_NVRTC");
  settings.driver = read_path("JITGEMM_DRIVER");
  return settings;
}

}  // namespace jitgemm
