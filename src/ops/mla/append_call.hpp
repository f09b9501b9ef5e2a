// The arguments of an mla_append() call, checked, and the problem that they pose.
#pragma once

#include <array>

#include <jitgemm/mla.hpp>

#include "ops/mla/keys.hpp"
#include "ops/single_kernel.hpp"

namespace jitgemm::ops::mla {

/// A value with no padding and no pointer, so that its bytes serve as a key.
struct AppendProblem {
  std::int32_t tokens = 0;
  KeyFormat keys = {};
  LaunchChoices launch = {};
  DType dtype = DType::bf16;
  std::array<std::uint8_t, 3> unused{};

  /// Every problem passes through it before it is planned.
  void check() const;

  [[nodiscard]] bool is_empty() const { return tokens == 0; }
  [[nodiscard]] std::string family() const;
  [[nodiscard]] std::string to_json() const;
  /// latent, rope, slots and cache.
  [[nodiscard]] std::vector<Operand> operands() const;

  void take_options_from(const AppendProblem& other) { launch = other.launch; }
  bool operator==(const AppendProblem&) const = default;
};

struct AppendCall {
  AppendProblem problem;
  kernels::AppendParams params;
};

/// Refuses arguments that break a rule. It allocates nothing.
AppendCall analyze(const MlaAppend& operation, const Options& options);

}  // namespace jitgemm::ops::mla
