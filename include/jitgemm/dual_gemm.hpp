// Two products of one matrix, combined element by element: the first half of a gated MLP.
#pragma once

#include <optional>

#include <jitgemm/epilogue.hpp>
#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// One of the two products: alpha * a @ b + beta * c + bias. Each member is as in Gemm or Epilogue.
struct Branch {
  /// [..., K, N], or [..., K, 1] for one column that stands for all.
  Input b = {};
  Scale b_scale = {};
  Scalar alpha = 1;
  std::optional<Scalar> beta = {};
  Input c = {};
  Input bias = {};
  /// If it is given, the product is stored there too.
  Output out = {};
};

/// Turns SwiGLU into g * sigmoid(alpha * g) * (u + beta), with g = min(gate, limit) and u = up held within
/// the limit on both sides. The defaults are gpt-oss's.
struct Clamp {
  float limit = 7;
  float alpha = 1.702F;
  float beta = 1;
};

/// out = activation(gate) * up, with a [..., M, K] loaded once for both. Leading axes are batches, as in
/// Gemm.
struct DualGemm {
  Input a = {};
  Branch gate = {};
  Branch up = {};
  Output out = {};
  /// silu gives SwiGLU, gelu and gelu_tanh GeGLU, relu ReGLU, and none the plain product.
  Activation activation = Activation::silu;
  /// Only with silu.
  std::optional<Clamp> clamp = {};
  /// Rounds each product before the two are combined, as separate calls would: to the type of its own `out`,
  /// or else to that of the result, or to bf16 if that is fp8.
  bool round_products = false;
  Scale a_scale = {};
  OutputScale out_scale = {};
  /// Combines `gate` and `up` in place of the activation.
  CustomEpilogue custom = {};
};

/// How one matrix [..., K, 2N] holds the weights of both products.
enum class Pairing : std::uint8_t {
  stacked,      ///< The gate's N columns, and then the up's.
  interleaved,  ///< The gate's in the even columns, and the up's in the odd ones.
};

struct Branches {
  Branch gate = {};
  Branch up = {};
};

/// Cuts the b, b_scale, c, bias and out of a product with 2N columns into views for its two halves. Nothing
/// is copied.
[[nodiscard]] JITGEMM_API Branches split(const Branch& both, Pairing pairing);

/// Queues the products on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void dual_gemm(const DualGemm& operation, const Launch& launch = {}, const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const DualGemm& operation, const Options& options = {});

}  // namespace jitgemm
