// Between plain expert weights and the order in which Composable Kernel stores them.
#pragma once

#include <jitgemm/export.hpp>
#include <jitgemm/fused_moe.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// Packs plain weights into a permuted order. `in` and `out` are [experts, N, K] or [N, K], of one 8-bit or
/// 16-bit type. N is a multiple of the order's 16 or 32 rows, and a row is a multiple of 16 bytes.
struct PermuteWeights {
  /// The plain one of these two may have any strides. The matrices of the permuted one are packed, and start
  /// on multiples of 16 bytes.
  Input in = {};
  Output out = {};
  WeightOrder order = WeightOrder::permuted_16;
  /// Unpacks instead: `in` is permuted, and `out` is plain.
  bool inverse = false;
};

/// Queues the copy on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void permute_weights(const PermuteWeights& operation, const Launch& launch = {},
                                 const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const PermuteWeights& operation, const Options& options = {});

}  // namespace jitgemm
