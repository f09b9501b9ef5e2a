// Settings, runtimes and the version.
#include "capi/runtime.hpp"

#include "capi/checks.hpp"
#include "capi/status.hpp"

namespace jitgemm::capi {
namespace {

jitgemm_log_level from_level(LogLevel level) {
  switch (level) {
    case LogLevel::off: return JITGEMM_LOG_OFF;
    case LogLevel::warning: return JITGEMM_LOG_WARNING;
    case LogLevel::info: return JITGEMM_LOG_INFO;
    case LogLevel::debug: return JITGEMM_LOG_DEBUG;
  }
  return JITGEMM_LOG_DEFAULT;
}

Settings to_settings(const jitgemm_settings* pointer) {
  if (pointer == nullptr) return Settings::from_environment();
  const Name name = "settings";
  const jitgemm_settings given = read_sized(name, pointer);
  Settings settings = given.ignore_environment != 0 ? Settings{} : Settings::from_environment();

  if (given.cache_dir != nullptr) settings.cache_dir = given.cache_dir;
  const Name path = name / "cache_path";
  if (given.cache_path != nullptr) settings.cache_path.clear();
  for (const char* folder : to_span(path, given.cache_path, given.cache_path_count)) {
    settings.cache_path.emplace_back(required(path[settings.cache_path.size()], folder));
  }
  settings.cache_max_size = value_or(given.cache_max_size, settings.cache_max_size);
  settings.cache_only |= given.cache_only != 0;
  if (given.record != nullptr) settings.record = given.record;
  settings.log = to_enum(name / "log", given.log, "jitgemm_log_level",
                         {settings.log, LogLevel::off, LogLevel::warning, LogLevel::info, LogLevel::debug});
  settings.lineinfo |= given.lineinfo != 0;
  if (given.nvrtc != nullptr) settings.nvrtc = given.nvrtc;
  if (given.driver != nullptr) settings.driver = given.driver;
  if (given.log_callback != nullptr) {
    settings.log_callback = [callback = given.log_callback, context = given.log_context](
                                LogLevel level, std::string_view message) {
      callback(context, from_level(level), std::string(message).c_str());
    };
  }
  return settings;
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

// The view is of a string literal, so it ends in a zero.
const char* jitgemm_version() { return jitgemm::version().data(); }

jitgemm_status jitgemm_runtime_create(const jitgemm_settings* settings, jitgemm_runtime** runtime) {
  return guarded([&] {
    *required("runtime", runtime) = nullptr;
    *runtime = new jitgemm_runtime{jitgemm::Runtime(to_settings(settings))};
  });
}

void jitgemm_runtime_destroy(jitgemm_runtime* runtime) { delete runtime; }
