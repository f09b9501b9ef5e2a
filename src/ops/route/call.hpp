// The arguments of a route() call, checked, and the problem that they pose.
#pragma once

#include <jitgemm/route.hpp>

#include "ops/single_kernel.hpp"
#include "params/route.cuh"

namespace jitgemm::ops::route {

/// A value with no padding and no pointer, so that its bytes serve as a key. All is compiled in but `tokens`
/// and `launch`.
struct RouteProblem {
  std::int32_t tokens = 0, experts = 0, topk = 0;
  std::int32_t groups = 1, kept_groups = 1;
  LaunchChoices launch = {};
  DType logits = DType::bf16, bias = DType::f32;
  Scoring scoring = Scoring::softmax;
  bool has_bias = false;
  bool renormalizes = false;
  std::array<std::uint8_t, 3> unused{};

  /// Every problem passes through it before it is planned.
  void check_and_normalize();

  [[nodiscard]] bool is_empty() const { return tokens == 0 || topk == 0; }
  [[nodiscard]] std::string family() const;
  [[nodiscard]] std::string to_json() const;
  /// logits, ids, weights, and the bias if there is one.
  [[nodiscard]] std::vector<Operand> operands() const;

  void take_options_from(const RouteProblem& other) { launch = other.launch; }
  bool operator==(const RouteProblem&) const = default;
};

struct Call {
  RouteProblem problem;
  kernels::RouteParams params;
};

/// Refuses arguments that break a rule. It allocates nothing, since every warm call runs it.
Call analyze(const Route& operation, const Options& options);

}  // namespace jitgemm::ops::route
