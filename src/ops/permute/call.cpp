#include "ops/permute/call.hpp"

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::permute {
namespace {

using kernels::kChunkBytes;

kernels::View view_of(const CheckedView& view) {
  return {view.data, view.stride(1), view.stride(0), {view.size(2) > 1 ? view.stride(2) : 0}};
}

bool has_aligned_rows(const CheckedView& view) {
  const auto is_aligned = [&](std::size_t axis) {
    return view.size(axis) == 1 || view.stride(axis) * view.element_bytes % kChunkBytes == 0;
  };
  return view.is_empty() || (reinterpret_cast<std::uintptr_t>(view.data) % kChunkBytes == 0 &&
                             view.stride(0) == 1 && is_aligned(1) && is_aligned(2));
}

}  // namespace

std::int64_t PermuteProblem::chunks_per_row() const {
  return k * static_cast<std::int64_t>(size_of(dtype)) / kChunkBytes;
}

std::int64_t PermuteProblem::patches_per_row() const {
  return ceil_div(chunks_per_row(), kernels::kPermutedPatchChunks);
}

void PermuteProblem::check() const {
  if (dtype != DType::bf16 && dtype != DType::f16 && dtype != DType::i8 && !is_fp8(dtype))
    refuse("the weights are {}, but only bf16, f16, e4m3, e5m2 and i8 can be permuted", name_of(dtype));
  if (order != WeightOrder::permuted_16 && order != WeightOrder::permuted_32)
    refuse("order must be permuted_16 or permuted_32; to get plain weights back, set inverse");
  const int rows = rows_together();
  if (const auto chunk = static_cast<int>(kChunkBytes / size_of(dtype)); n % rows != 0 || k % chunk != 0) {
    refuse(
        "each matrix is {} x {}, but permuted {} weights come in multiples of {} x {}; pad them with zeros",
        n, k, name_of(dtype), rows, chunk);
  }
  if (!is_empty() && patches_per_matrix() > kMaxSize / experts)
    refuse("the weights are {} x {} x {}, which is more than one launch can take; split the call", experts, n,
           k);
}

std::string PermuteProblem::family() const {
  return "permute" +
         bytes_of(PermuteProblem{.dtype = dtype, .order = order, .inverse = inverse, .aligned = aligned});
}

std::vector<Operand> PermuteProblem::operands() const {
  std::vector<Operand> list{packed_operand("in", dtype, {experts, n, k}),
                            packed_operand("out", dtype, {experts, n, k}, true)};
  if (!aligned && !is_empty()) {
    // One more element after each row but the last takes the alignment away.
    Operand& plain = list[inverse ? 1 : 0];
    plain.strides = packed_strides({experts, n, k + std::int64_t{1}});
    plain.bytes += static_cast<std::size_t>(std::int64_t{experts} * n - 1) * size_of(dtype);
  }
  return list;
}

Call analyze(const PermuteWeights& operation, const Options& options) {
  const CheckedView in("in", operation.in, 2);
  const CheckedView out("out", operation.out, 2);
  if (in.shape.size() > 3)
    refuse("in has shape {}, but must be [experts, N, K] or [N, K]", to_string(in.shape));
  if (out.shape != in.shape || out.dtype != in.dtype) {
    refuse("out is {} of shape {}, but must be like in, which is {} of shape {}", name_of(out.dtype),
           to_string(out.shape), name_of(in.dtype), to_string(in.shape));
  }
  const CheckedView& plain = operation.inverse ? out : in;
  const CheckedView& permuted = operation.inverse ? in : out;
  const PermuteProblem problem{.experts = static_cast<std::int32_t>(in.size(2)),
                               .n = static_cast<std::int32_t>(in.size(1)),
                               .k = static_cast<std::int32_t>(in.size(0)),
                               .launch = LaunchChoices::of(options),
                               .dtype = in.dtype,
                               .order = operation.order,
                               .inverse = operation.inverse,
                               .aligned = has_aligned_rows(plain)};
  problem.check();
  if (!problem.is_empty() && (!has_aligned_rows(permuted) || permuted.stride(1) != problem.k)) {
    refuse(
        "{} is at {} with strides {}, but permuted matrices must be packed, and start on multiples of 16 "
        "bytes",
        permuted.name, permuted.data, to_string(permuted.strides));
  }
  refuse_self_overlap(out);
  refuse_overlap(out, in);
  return {problem, view_of(plain), view_of(permuted)};
}

}  // namespace jitgemm::ops::permute
