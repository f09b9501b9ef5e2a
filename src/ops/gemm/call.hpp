// The arguments of gemm(), grouped_gemm() and dual_gemm(): checked, and brought to one plain form.
#pragma once

#include <array>
#include <span>

#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/gemm.hpp>

#include "ops/gemm/problem.hpp"
#include "params/experts.cuh"
#include "params/view.cuh"

namespace jitgemm::ops::gemm {

using kernels::View;

/// The operands of a Product.
struct ProductCall {
  View b{}, b_scale{}, c{}, bias{}, out{};
  Scalar alpha = 1, beta = 1;
};

/// A vector of i32 on the device.
struct Groups {
  const std::int32_t* data = nullptr;
  std::int64_t stride = 0;
  bool has_start = false;  ///< Whether offsets begin with where the first group starts.
};

/// Views are in the coordinates of the formula. Block scales count blocks: A's are [M, K], and B's [K, N].
struct Call {
  GemmProblem problem;
  /// Innermost first, with as many merged as can be. Unused axes have size 1.
  std::array<std::int64_t, kernels::kMaxBatchAxes> batch_sizes{1, 1, 1, 1};
  View a{}, out{}, a_scale{}, out_scale{};
  std::array<ProductCall, 2> products;
  float scale_floor = OutputScale{}.floor;
  Clamp clamp;
  Groups groups;
  const std::int32_t* row_tokens = nullptr;  ///< Routing explains these two.
  kernels::ExpertChoice expert_choice{};
  /// Only those that the problem has are set: clearing the rest would show in a warm call.
  std::array<View, kMaxCustomInputs> custom_inputs;
  std::array<View, kMaxCustomOutputs> custom_outputs;
  std::array<Scalar, kMaxCustomScalars> custom_scalars;
};

/// These refuse arguments that break a rule. They allocate nothing, since every warm call runs one.
Call analyze(const Gemm& operation, const Options& options);
Call analyze(const GroupedGemm& operation, const Options& options);
Call analyze(const DualGemm& operation, const Options& options);

/// The call on one buffer for each of operands(problem).
Call call_on(const GemmProblem& problem, std::span<void* const> buffers);

/// The largest step, in elements, of which every batch stride is a multiple. It is the stride of a tensor
/// map's third axis, which can then reach every matrix however many batch axes there are.
std::int64_t common_batch_stride(const View& view);

}  // namespace jitgemm::ops::gemm
