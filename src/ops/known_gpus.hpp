// The GPUs that a target may name, and from which the planners take their rates.
#pragma once

#include <array>
#include <string_view>

#include "ops/hardware.hpp"

namespace jitgemm::ops {

struct KnownGpu {
  std::string_view name;
  Hardware hardware;
};

inline constexpr double kMib = 1024.0 * 1024.0;

// The H100's figures are measured. The others come from data sheets, with nine tenths of the memory
// bandwidth, and for Blackwell with the rate of mma.sync rather than that of its newer instructions.
inline constexpr std::array<KnownGpu, 11> kKnownGpus{{
    {"h100", {90, 132, 1650, 4096, 256, 3.15e6, 50 * kMib}},
    {"h100-pcie", {90, 114, 1400, 4096, 256, 1.85e6, 50 * kMib}},
    {"h200", {90, 132, 1650, 4096, 256, 3.15e6, 50 * kMib}},  // The same target as an H100.
    {"h20", {90, 78, 1830, 1024, 256, 3.6e6, 60 * kMib}},
    {"a100", {80, 108, 1350, 2048, 128, 1.8e6, 40 * kMib}},
    {"a10", {86, 72, 1400, 1024, 256, 0.54e6, 6 * kMib}},
    {"l40s", {89, 142, 2100, 1024, 256, 0.78e6, 96 * kMib}},
    {"t4", {75, 40, 1100, 1024, 128, 0.29e6, 4 * kMib}},
    {"v100", {70, 80, 1450, 1024, 128, 0.81e6, 6 * kMib}},
    {"b200", {100, 148, 1800, 2048, 256, 7.2e6, 126 * kMib}},
    {"rtx5090", {120, 170, 2400, 512, 256, 1.6e6, 96 * kMib}},
}};

}  // namespace jitgemm::ops
