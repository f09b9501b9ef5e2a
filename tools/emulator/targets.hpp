// What the emulator can pose as.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace jitgemm::emulator {

/// Of both the driver and NVRTC. No real driver loads what such a compiler made, so the cache never mistakes
/// an emulated kernel for a real one.
inline constexpr int kMajorVersion = 99;

struct Architecture {
  int capability;
  unsigned shared_kib;  ///< The most that a block may have.
};

inline constexpr std::array<Architecture, 14> kArchitectures{{
    {70, 96},
    {72, 96},
    {75, 64},
    {80, 163},
    {86, 99},
    {87, 163},
    {88, 99},
    {89, 99},
    {90, 227},
    {100, 227},
    {103, 227},
    {110, 227},
    {120, 99},
    {121, 99},
}};

/// Reads a name such as "sm_80" or "sm_90a". Null if there is no such architecture.
inline const Architecture* find_architecture(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    const std::string plain = "sm_" + std::to_string(architecture.capability);
    if (name == plain || (architecture.capability >= 90 && name == plain + "a")) return &architecture;
  }
  return nullptr;
}

}  // namespace jitgemm::emulator
