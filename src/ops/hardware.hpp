// What the planners know of each GPU.
#pragma once

#include <jitgemm/target.hpp>

namespace jitgemm::ops {

/// The limits follow from the architecture. The rates are those of the known GPU of that architecture that is
/// nearest in its number of SMs, so a plan depends on nothing but the Target.
struct Hardware {
  int capability;
  int sms;
  double clock_mhz;            ///< Under load.
  double tensor_flops;         ///< Dense 16-bit, for each SM and clock.
  double simt_flops;           ///< fp32, for each SM and clock.
  double memory_bytes_per_us;  ///< What a kernel that only reads can reach.
  double l2_bytes;
  int shared_bytes_per_sm = 0;
  double used_part = 1;  ///< `sms`, over all that the GPU has.

  /// With only `max_sms` of its SMs, unless that is 0.
  static Hardware of(const Target& target, int max_sms = 0);

  [[nodiscard]] bool has_wgmma() const { return capability == 90; }
  [[nodiscard]] bool has_async_copy() const { return capability >= 80; }
  [[nodiscard]] bool has_dependent_launch() const { return capability >= 90; }

  /// What stays in L2 for certain.
  [[nodiscard]] double cacheable_bytes() const { return l2_bytes / 3; }

  /// What each block may use if `blocks` of them are to share an SM. From sm_80 the system keeps 1 KiB of
  /// each.
  [[nodiscard]] int shared_bytes_per_block(int blocks) const {
    return shared_bytes_per_sm / blocks - (capability >= 80 ? 1024 : 0);
  }
};

}  // namespace jitgemm::ops
