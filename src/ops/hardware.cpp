#include "ops/hardware.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/known_gpus.hpp"

namespace jitgemm::ops {
namespace {

int shared_bytes_of(int capability) {
  constexpr int kKib = 1024;
  switch (capability) {
    case 70:
    case 72: return 96 * kKib;
    case 75: return 64 * kKib;
    case 80:
    case 87: return 164 * kKib;
    case 90:
    case 100:
    case 103:
    case 110: return 228 * kKib;
    default: return 100 * kKib;  // The least of any architecture since sm_80.
  }
}

}  // namespace

Hardware Hardware::of(const Target& target, int max_sms) {
  const auto distance = [&](const KnownGpu& gpu) {
    return std::pair{std::abs(gpu.hardware.capability - target.capability()),
                     std::abs(gpu.hardware.sms - target.sms())};
  };
  Hardware hardware = std::ranges::min(kKnownGpus, {}, distance).hardware;
  hardware.capability = target.capability();
  hardware.sms = max_sms > 0 ? std::min(target.sms(), max_sms) : target.sms();
  hardware.used_part = static_cast<double>(hardware.sms) / target.sms();
  hardware.shared_bytes_per_sm = shared_bytes_of(target.capability());
  return hardware;
}

}  // namespace jitgemm::ops
