#pragma once

#include <string>
#include <string_view>

#include <jitgemm/export.hpp>

namespace jitgemm {

class Runtime;

/// The GPU to plan and compile for. GPUs that agree in both figures share plans and kernels.
class JITGEMM_API Target {
 public:
  /// A GPU's name such as "h100", or an architecture and an SM count such as "sm_90a:132". Needs no GPU.
  [[nodiscard]] static Target parse(std::string_view text);
  /// The device of the calling thread's context, or else the first device. Initialises CUDA.
  [[nodiscard]] static Target current(Runtime* runtime = nullptr);

  /// `capability` is ten times the compute capability: 90 for an H100.
  Target(int capability, int sms);

  [[nodiscard]] int capability() const { return capability_; }
  [[nodiscard]] int sms() const { return sms_; }
  /// As NVRTC spells it: "sm_90a".
  [[nodiscard]] std::string architecture() const;
  /// The exact form that parse() reads: "sm_90a:132".
  [[nodiscard]] std::string to_string() const;

  friend bool operator==(const Target& a, const Target& b) {
    return a.capability_ == b.capability_ && a.sms_ == b.sms_;
  }
  friend bool operator!=(const Target& a, const Target& b) { return !(a == b); }

 private:
  int capability_;
  int sms_;
};

}  // namespace jitgemm
