// Versions of CUDA, as the driver numbers them: 12040 is 12.4.
#pragma once

#include <string>

#include <fmt/core.h>

namespace jitgemm::cuda {

/// The oldest driver and NVRTC that work.
inline constexpr int kOldestVersion = 12040;
/// The newest major version that this release knows of.
inline constexpr int kNewestMajor = 13;

constexpr int make_version(int major, int minor) { return major * 1000 + minor * 10; }
constexpr int major_of(int version) { return version / 1000; }
constexpr int minor_of(int version) { return version % 1000 / 10; }

inline std::string version_text(int version) {
  return fmt::format("{}.{}", major_of(version), minor_of(version));
}

/// A driver loads cubins from any NVRTC of its own major version, and from earlier ones. A gap wider than the
/// life of a GPU architecture means that the two belong to different toolchains.
constexpr bool driver_loads(int driver_version, int nvrtc_version) {
  constexpr int kWidestGap = 5;
  const int gap = major_of(driver_version) - major_of(nvrtc_version);
  return gap >= 0 && gap <= kWidestGap;
}

}  // namespace jitgemm::cuda
