// Dense and batched matrix products.
#pragma once

#include <cstdint>
#include <optional>

#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

enum class Activation : std::uint8_t { none, relu, relu6, gelu, gelu_tanh, silu };

/// What happens to the fp32 product before it is rounded to the output's type.
struct Epilogue {
  Scalar alpha = 1;
  /// Defaults to 1 if `c` is given. Where it is 0, `c` is never read.
  std::optional<Scalar> beta = {};
  /// Broadcast against the output, which it may also be.
  Input c = {};
  /// [N] adds one value to each column, [M, 1] one to each row. Leading axes are broadcast.
  Input bias = {};
  Activation activation = Activation::none;
};

/// out = activation(alpha * a @ b + beta * c + bias), with a [..., M, K], b [..., K, N] and out [..., M, N].
/// The leading axes of the inputs are broadcast against those of `out`.
struct Gemm {
  Input a = {};
  Input b = {};
  Output out = {};
  Epilogue epilogue = {};
  Scale a_scale = {};
  Scale b_scale = {};
};

/// Queues the product on `launch.stream`. The first call of its kind compiles a kernel or reads it from the
/// cache. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void gemm(const Gemm& operation, const Launch& launch = {}, const Options& options = {});

/// out = a @ b.
JITGEMM_API void gemm(const Input& a, const Input& b, const Output& out, const Launch& launch = {},
                      const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const Gemm& operation, const Options& options = {});

}  // namespace jitgemm
