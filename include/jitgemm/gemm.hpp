// Dense and batched matrix products.
#pragma once

#include <jitgemm/epilogue.hpp>
#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// out = activation(alpha * a @ b + beta * c + bias), with a [..., M, K], b [..., K, N] and out [..., M, N].
/// The leading axes of the inputs are broadcast against those of `out`.
struct Gemm {
  Input a = {};
  Input b = {};
  Output out = {};
  Epilogue epilogue = {};
  Scale a_scale = {};
  Scale b_scale = {};
  /// For an fp8 output: quantises it in blocks of {1, 128}, ready to be the next product's A.
  OutputScale out_scale = {};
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
