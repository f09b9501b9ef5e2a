#include "ops/moe/problem.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::moe {
namespace {

using kernels::kScaleBlock;

void check_sizes(const MoeProblem& problem) {
  if (problem.experts == 0) refuse("w1 holds no expert, but a layer needs one or more");
  if (problem.topk == 0) refuse("top k is 0, but each token needs one slot or more");
  if (problem.inter == 0) refuse("the intermediate size is 0, but must be positive");
  if (problem.has_up() && problem.inter > kMaxSize / 2)
    refuse("the intermediate size is {}, but w1 may have at most {} rows", problem.inter, kMaxSize);
  if (std::int64_t{problem.tokens} * problem.topk > kMaxSize) {
    refuse("{} tokens with {} slots each are more than the limit of {}; split the call", problem.tokens,
           problem.topk, kMaxSize);
  }
  const std::int64_t widest = std::max(problem.hidden, problem.inter);
  if (std::int64_t{problem.hidden} * problem.inter > kMaxReach / problem.experts ||
      problem.slots() * widest > kMaxReach) {
    refuse("{} slots and {} experts of {} x {} elements are more than any memory can hold", problem.slots(),
           problem.experts, problem.hidden, problem.inter);
  }
}

void check_types(const MoeProblem& problem) {
  const DType tokens = problem.x.dtype;
  const DType weights = problem.w1.b.dtype;
  const DType out = problem.out.dtype;
  const auto is_wide = [](DType dtype) { return dtype == DType::bf16 || dtype == DType::f16; };
  const bool has_narrow_weights = is_fp8(weights) || weights == DType::i8;
  if (is_wide(tokens)) {
    if (out != tokens) refuse("out is {}, but must have the type of x, {}", name_of(out), name_of(tokens));
    if (weights != tokens && !has_narrow_weights)
      refuse("w1 is {}, but must be {} like x, or e4m3, e5m2 or i8", name_of(weights), name_of(tokens));
  } else {
    if (tokens != weights || !has_narrow_weights) {
      refuse("x is {} and w1 is {}, but x must be bf16 or f16, or have the type of 8-bit weights",
             name_of(tokens), name_of(weights));
    }
    if (!is_wide(out)) refuse("out is {}, but must be bf16 or f16", name_of(out));
    if (problem.w1.smooth.present())
      refuse("w1.smooth is given, but x is already quantised; give x in bf16 or f16");
  }
  if (problem.w2.b.dtype != weights)
    refuse("w2 is {}, but must have the type of w1, {}", name_of(problem.w2.b.dtype), name_of(weights));
}

void check_layer(std::string_view name, const Layer& layer) {
  const DType weights = layer.b.dtype;
  const bool needs_scale = size_of(weights) == 1;
  if (needs_scale && !layer.b_scale.present())
    refuse("{0} is {1}, so it needs {0}.scale", name, name_of(weights));
  if (!needs_scale && (layer.b_scale.present() || layer.smooth.present())) {
    refuse("{0}.{1} is given, which is for 8-bit weights, but {0} is {2}", name,
           layer.b_scale.present() ? "scale" : "smooth", name_of(weights));
  }
  if (const DType scale = layer.b_scale.dtype; !is_real(scale) && scale != DType::e8m0)
    refuse("{}.scale is {}, but must be bf16, f16, f32 or e8m0", name, name_of(scale));
  for (const auto& [part, form] : {std::pair{"bias", layer.bias}, {"smooth", layer.smooth}}) {
    if (!is_real(form.dtype))
      refuse("{}.{} is {}, but must be bf16, f16 or f32", name, part, name_of(form.dtype));
  }
  if (layer.smooth.present() && layer.b_scale.layout == Layout::blocks)
    refuse("{}.smooth is given, but goes only with a scale for each expert or row, not with blocks", name);
}

void check_scales(const MoeProblem& problem) {
  if (problem.w1.b_scale.layout != problem.w2.b_scale.layout)
    refuse("only one of w1.scale and w2.scale has blocks; give both blocks, or neither");
  if (problem.has_block_scales() && problem.gating == Gating::stacked && problem.inter % kScaleBlock != 0) {
    refuse(
        "w1 has stacked halves of {} rows and scales for blocks of {}, so one block lies in both; pad the "
        "intermediate size, or interleave the halves",
        problem.inter, kScaleBlock);
  }
}

/// `rows` are those of one half of stacked weights.
void check_permuted(std::string_view name, const Form& form, std::int64_t rows, std::int64_t length) {
  if (form.layout != Layout::permuted) return;
  if (rows % form.block != 0 || !is_aligned_when_packed(form.dtype, length)) {
    refuse(
        "{} is permuted in tiles of {} rows by {} elements, which do not divide {} x {}; use plain weights",
        name, form.block, kernels::kChunkBytes / size_of(form.dtype), rows, length);
  }
  if (!form.aligned)
    refuse("{} is permuted, so each expert's values must start on a multiple of 16 bytes", name);
}

void check_activation(const MoeProblem& problem) {
  check_enum("MoeActivation", problem.activation, MoeActivation::step_swiglu);
  if (problem.activation == MoeActivation::relu2 && problem.has_up())
    refuse("the activation relu2 has no up, so it needs the gating gate_only");
  if (problem.activation >= MoeActivation::clamped_swiglu && !problem.has_up())
    refuse("the gating is gate_only, but the activations clamped_swiglu and step_swiglu need an up");
}

void check_options(const MoeProblem& problem) {
  check_enum("Combine", problem.combine, Combine::atomic_f32);
  check_enum("Engine", problem.engine, Engine::simt);
  check_max_sms(problem.max_sms);
  if (problem.batch_invariant && problem.combine != Combine::ordered)
    refuse("batch_invariant is set, but atomic additions come in any order; use the combine ordered");
}

}  // namespace

void MoeProblem::set_sequence(std::span<const std::uint8_t> masks) {
  if (masks.size() > sequence.size())
    refuse("the sequence has {} masks, but may have at most {}", masks.size(), sequence.size());
  constexpr int kAllOperations = 2 * memory_operation::kGlobalStoreOut - 1;
  for (const int mask : masks) {
    if (mask > kAllOperations)
      refuse("the sequence holds {}, but a mask of memory operations is at most {}", mask, kAllOperations);
  }
  sequence = {};
  std::ranges::copy(masks, sequence.begin());
  if (masks.size() < sequence.size()) sequence[masks.size()] = gemm::kEndOfSequence;
}

void MoeProblem::take_options_from(const MoeProblem& other) {
  max_sms = other.max_sms;
  engine = other.engine;
  batch_invariant = other.batch_invariant;
  constant_weights = other.constant_weights;
  dependent_launch = other.dependent_launch;
  fast_accumulation = other.fast_accumulation;
  skew = other.skew;
  config = other.config;
}

bool MoeProblem::operator==(const MoeProblem& other) const {
  return std::memcmp(this, &other, sizeof(other)) == 0;
}

std::uint8_t rows_together(WeightOrder order) {
  if (order == WeightOrder::plain) return 0;
  return order == WeightOrder::permuted_16 ? 16 : 32;
}

WeightOrder order_of(const Form& weights) {
  if (weights.layout != Layout::permuted) return WeightOrder::plain;
  return weights.block == 16 ? WeightOrder::permuted_16 : WeightOrder::permuted_32;
}

bool is_aligned_when_packed(DType dtype, std::int64_t length) {
  return length * size_of(dtype) % kernels::kChunkBytes == 0;
}

void check_and_normalize(MoeProblem& problem) {
  check_enum("Gating", problem.gating, Gating::gate_only);
  check_types(problem);
  check_sizes(problem);
  check_layer("w1", problem.w1);
  check_layer("w2", problem.w2);
  check_scales(problem);
  if (problem.w1.b.layout == Layout::permuted && problem.gating == Gating::interleaved)
    refuse("w1 is permuted, so its gate and up must be stacked, not interleaved");
  check_permuted("w1", problem.w1.b, problem.inter, problem.hidden);
  check_permuted("w2", problem.w2.b, problem.hidden, problem.inter);
  check_activation(problem);
  check_options(problem);

  for (Form* form : {&problem.x, &problem.out})
    form->aligned &= is_aligned_when_packed(form->dtype, problem.hidden);
  if (problem.has_block_scales()) {
    problem.w1.b_scale.block = problem.gating == Gating::interleaved ? kScaleBlock / 2 : kScaleBlock;
    problem.w2.b_scale.block = kScaleBlock;
  }
  // A lone slot is rounded once either way, and sums in fp32 would take twice the room.
  if (problem.topk == 1 && problem.combine == Combine::atomic_f32) problem.combine = Combine::ordered;
  problem.constant_weights = false;  // A block is sure of its expert only after the wait.
  problem.fast_accumulation &= is_fp8(problem.w1.b.dtype) && !problem.has_block_scales();
}

}  // namespace jitgemm::ops::moe
