// From a router's logits to each token's experts and their weights.
#pragma once

#include <cstdint>

#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// How a token's logits become the scores of its experts.
enum class Scoring : std::uint8_t { softmax, sigmoid };

/// Chooses each token's experts by score + bias, best first, and weights them by their scores alone. Ties go
/// to the lower index, and NaN counts as minus infinity.
struct Route {
  /// [tokens, experts], of bf16, f16 or f32.
  Input logits = {};
  /// [tokens, top k], of i32.
  Output ids = {};
  /// [tokens, top k], of f32.
  Output weights = {};
  Scoring scoring = Scoring::softmax;
  /// [experts], of bf16, f16 or f32.
  Input bias = {};
  /// The experts form up to 32 equal runs, and only those in the `kept_groups` best can be chosen. A group is
  /// rated by its best score, or with a bias by the sum of its two best.
  int groups = 1;
  int kept_groups = 1;
  /// Divides a token's weights by their sum.
  bool renormalize = false;
  /// Multiplies the weights last.
  float factor = 1;
};

/// Queues the work on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void route(const Route& operation, const Launch& launch = {}, const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const Route& operation, const Options& options = {});

}  // namespace jitgemm
