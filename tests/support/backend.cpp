#include "support/backend.hpp"

#include <jitgemm/error.hpp>

#include "base/environment.hpp"
#include "cuda/driver.hpp"
#include "emulator_identity.hpp"
#include "support/build_directory.hpp"

namespace jitgemm::testing {
namespace {

/// Takes from the environment only what cannot change a test's outcome.
Settings settings_with_cache(const char* name) {
  Settings settings;
  settings.cache_dir = build_directory() / "test_cache" / name;
  settings.log = Settings::from_environment().log;
  return settings;
}

}  // namespace

bool on_emulator() {
  static const bool emulated = [] {
    if (!environment("JITGEMM_TEST_EMULATOR").empty()) return true;
    try {
      cuda::Driver::open({});
      return false;
    } catch (const Error&) {
      return true;
    }
  }();
  return emulated;
}

Settings backend_settings() { return on_emulator() ? emulator_settings() : gpu_settings(); }

Settings emulator_settings() {
  Settings settings = settings_with_cache(emulator::kCacheName);
  settings.driver = settings.nvrtc = build_directory() / "lib" / emulator::kLibraryName;
  return settings;
}

Settings gpu_settings() {
  Settings settings = settings_with_cache("gpu");
  // Under `jitgemm emulate` the variable names the emulator.
  if (const std::string nvrtc = environment("JITGEMM_NVRTC"); !nvrtc.ends_with(emulator::kLibraryName)) {
    settings.nvrtc = nvrtc;
  }
  return settings;
}

}  // namespace jitgemm::testing
