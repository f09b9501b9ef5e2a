#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"
#include "cuda/shared_library.hpp"
#include "cuda/version.hpp"

namespace jitgemm::cuda {
namespace {

constinit std::mutex libraries_mutex;

/// 90 for "sm_90a".
int capability_of(const std::string& architecture) {
  const std::size_t digits = architecture.find('_') + 1;
  return static_cast<int>(std::strtol(architecture.c_str() + digits, nullptr, 10));
}

[[noreturn]] void fail_to_find(const std::string& architecture, int driver_version, std::string_view fix,
                               const std::string& tried) {
  constexpr int kOldestCapabilityOfCuda13 = 75;
  const bool needs_cuda_12 =
      major_of(driver_version) == 12 ||
      (!architecture.empty() && capability_of(architecture) < kOldestCapabilityOfCuda13);
  fail(ErrorCode::unavailable,
       "no usable NVRTC was found. Compiling{} needs NVRTC {} or later{}: {} "
       "(`pip install nvidia-cuda-nvrtc{}` gives one). Tried:{}",
       architecture.empty() ? "" : " for " + architecture, version_text(kOldestVersion),
       needs_cuda_12 ? ", but before 13" : "", fix, needs_cuda_12 ? "-cu12" : "", tried);
}

}  // namespace

std::string Nvrtc::bind(const std::string& place) {
  const SharedLibrary library(place);
  if (!library) return library.error();
#define JITGEMM_RESOLVE(name)                     \
  name = library.function<decltype(name)>(#name); \
  if ((name) == nullptr) return "not NVRTC, or a very old one: it lacks " #name;
  JITGEMM_NVRTC_FUNCTIONS(JITGEMM_RESOLVE)
#undef JITGEMM_RESOLVE

  int major = 0;
  int minor = 0;
  int count = 0;
  if (nvrtcVersion(&major, &minor) != NVRTC_SUCCESS || nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS) {
    return "a stub that reports no version";
  }
  version = make_version(major, minor);
  if (version < kOldestVersion) return fmt::format("version {} is too old", version_text(version));
  architectures.resize(static_cast<std::size_t>(count));
  if (nvrtcGetSupportedArchs(architectures.data()) != NVRTC_SUCCESS) return "it lists no architectures";
  path = library.path();

  // NVRTC opens its builtins by file name alone, which finds them outside the loader's path only if they are
  // already loaded.
  const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  std::error_code ignored;
  const std::string sibling = std::filesystem::canonical(path, ignored).replace_filename(builtins);
  if (!SharedLibrary(sibling) && !SharedLibrary(builtins)) missing_builtins_ = sibling;
  return {};
}

const Nvrtc* Nvrtc::load(const std::string& place, const std::string& architecture, std::string& objection) {
  const ForkSafeLock lock(libraries_mutex);
  // Never destroyed, as threads may still be compiling at exit.
  static auto& libraries = *new std::map<std::string, Nvrtc>;
  auto known = libraries.find(place);
  if (known == libraries.end()) {
    Nvrtc nvrtc;
    objection = nvrtc.bind(place);
    if (!objection.empty()) return nullptr;
    known = libraries.emplace(place, std::move(nvrtc)).first;
  }
  const Nvrtc& nvrtc = known->second;
  if (architecture.empty() || std::ranges::count(nvrtc.architectures, capability_of(architecture)) > 0)
    return &nvrtc;
  objection = fmt::format("version {} has no {}, only sm_{}", version_text(nvrtc.version), architecture,
                          fmt::join(nvrtc.architectures, ", sm_"));
  return nullptr;
}

const Nvrtc& Nvrtc::search(std::span<const std::string> places, const std::string& architecture,
                           int driver_version) {
  std::string tried;
  for (const std::string& place : places) {
    std::string objection;
    if (const Nvrtc* nvrtc = load(place, architecture, objection)) {
      if (driver_version != 0 && !driver_loads(driver_version, nvrtc->version)) {
        objection = fmt::format("the driver, for CUDA {}, cannot load what version {} makes",
                                version_text(driver_version), version_text(nvrtc->version));
      } else if (!nvrtc->missing_builtins_.empty()) {
        objection = fmt::format("its companion {} is missing", nvrtc->missing_builtins_);
      } else {
        return *nvrtc;
      }
    }
    tried += fmt::format("\n  {}: {}", place, objection);
  }
  fail_to_find(architecture, driver_version, "install it, or set JITGEMM_NVRTC to the library's path", tried);
}

const Nvrtc& Nvrtc::open(const Settings& settings, const std::string& architecture) {
  const ForkDelay delay;
  if (settings.nvrtc.empty()) {
    // A driver that is too old to use is no reason to refuse to compile for other machines.
    const int driver_version = Driver::installed_version(settings.driver);
    return search(nvrtc_places(), architecture, driver_version < kOldestVersion ? 0 : driver_version);
  }
  // A named library is not held against the driver, as its output may be meant for other machines.
  std::string objection;
  if (const Nvrtc* nvrtc = load(settings.nvrtc, architecture, objection)) return *nvrtc;
  fail_to_find(architecture, 0,
               "set JITGEMM_NVRTC to the path of such a library, or unset it to search for one",
               fmt::format("\n  {}: {}", settings.nvrtc, objection));
}

}  // namespace jitgemm::cuda
