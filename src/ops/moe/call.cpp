#include "ops/moe/call.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/checks.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::moe {
namespace {

using kernels::kChunkBytes;
using kernels::kScaleBlock;

/// The names of a layer's arguments, which outlive the views that refer to them.
struct LayerNames {
  std::string_view values, scale, bias, smooth;
};
constexpr LayerNames kFirstNames = {"w1", "w1.scale", "w1.bias", "w1.smooth"};
constexpr LayerNames kSecondNames = {"w2", "w2.scale", "w2.bias", "w2.smooth"};

/// The stride of an axis of size 1 says nothing, and is taken as 0.
std::int64_t step_of(const CheckedView& view, std::size_t from_end) {
  return view.size(from_end) > 1 && !view.is_empty() ? view.stride(from_end) : 0;
}

void require_axes(const CheckedView& view, std::size_t axes, std::string_view meaning) {
  if (view.shape.size() != axes)
    refuse("{} has shape {}, but must be {}", view.name, to_string(view.shape), meaning);
}

void require_shape(const CheckedView& view, const Dims& shape, std::string_view meaning) {
  if (view.shape != shape)
    refuse("{} has shape {}, but must be {}, here {}", view.name, to_string(view.shape), meaning,
           to_string(shape));
}

void require_type(const CheckedView& view, DType dtype) {
  if (view.dtype != dtype) refuse("{} is {}, but must be {}", view.name, name_of(view.dtype), name_of(dtype));
}

void require_contiguous(const CheckedView& view) {
  if (view.size(0) > 1 && !view.is_empty() && view.stride(0) != 1)
    refuse("{} has strides {}, but its last axis must be contiguous", view.name, to_string(view.strides));
}

bool broadcasts_to(const CheckedView& view, const Dims& shape) {
  if (view.shape.size() > shape.size()) return false;
  for (std::size_t from_end = 0; from_end < view.shape.size(); ++from_end) {
    if (view.size(from_end) != 1 && view.size(from_end) != shape[shape.size() - 1 - from_end]) return false;
  }
  return true;
}

/// Whether one tensor map can describe the rows of all its matrices.
bool has_aligned_rows(const CheckedView& view) {
  if (view.is_empty()) return is_aligned_when_packed(view.dtype, view.size(0));
  constexpr std::int64_t kMaxStrideBytes = std::int64_t{1} << 40;
  const auto is_sound = [&](std::int64_t stride) {
    const std::int64_t bytes = stride * view.element_bytes;
    return bytes >= 0 && bytes < kMaxStrideBytes && bytes % kChunkBytes == 0;
  };
  // A lone row counts as one of many that are packed, so that it shares their kernels.
  const std::int64_t pitch = view.size(1) > 1 ? view.stride(1) : view.size(0);
  return reinterpret_cast<std::uintptr_t>(view.data) % kChunkBytes == 0 && pitch >= view.size(0) &&
         is_sound(pitch) && is_sound(step_of(view, 2));
}

View matrix_view(const CheckedView& view) { return {view.data, step_of(view, 1), step_of(view, 0), {}}; }

/// Of [experts, N, K], as B.
View transposed_view(const CheckedView& view) {
  return {view.data, step_of(view, 0), step_of(view, 1), {step_of(view, 2)}};
}

/// Makes `gate` its own half of the 2 * `half` columns that it has, and returns the other.
View cut(View& gate, DType dtype, std::int64_t half, Gating gating) {
  const std::int64_t offset = gate.column_stride * (gating == Gating::stacked ? half : 1);
  if (gating == Gating::interleaved) gate.column_stride *= 2;
  View up = gate;
  up.data = static_cast<const char*>(gate.data) + offset * static_cast<std::int64_t>(size_of(dtype));
  return up;
}

void cut_first_layer(Call& call) {
  const MoeProblem& problem = call.problem;
  const Layer& layer = problem.w1;
  call.up.b = cut(call.gate.b, layer.b.dtype, problem.inter, problem.gating);
  call.up.bias = cut(call.gate.bias, layer.bias.dtype, problem.inter, problem.gating);
  if (problem.has_block_scales() && problem.gating == Gating::interleaved) {
    call.up.b_scale = call.gate.b_scale;  // Each block holds rows of both.
    return;
  }
  const std::int64_t scales = problem.has_block_scales() ? problem.inter / kScaleBlock : problem.inter;
  call.up.b_scale = cut(call.gate.b_scale, layer.b_scale.dtype, scales, problem.gating);
}

Form form_of_weights(const CheckedView& values, WeightOrder order) {
  check_enum("WeightOrder", order, WeightOrder::permuted_32);
  require_contiguous(values);
  if (order == WeightOrder::plain) return {values.dtype, Layout::column_major, has_aligned_rows(values)};
  if (step_of(values, 1) != values.size(0) && !values.is_empty()) {
    refuse("{} is permuted, so each expert's values must be packed, but it has shape {} and strides {}",
           values.name, to_string(values.shape), to_string(values.strides));
  }
  return {values.dtype, Layout::permuted, has_aligned_rows(values), rows_together(order)};
}

/// Takes what goes with one layer's values, none of which may share memory with the output.
class LayerReader {
 public:
  LayerReader(const CheckedView& values, const CheckedView& out)
      : out_(out), experts_(values.size(2)), rows_(values.size(1)), length_(values.size(0)) {}

  View scale(std::string_view name, const Scale& scale, Form& form) const {
    if (!is_given(scale.values)) {
      if (!scale.block.empty()) refuse("{0}.block is given without {0}.values", name);
      return {};
    }
    const CheckedView view(name, scale.values, 0);
    if (scale.block.empty()) {
      if (!broadcasts_to(view, {experts_, rows_, 1})) {
        refuse(
            "{0} has shape {1}, but needs [{2}, 1, 1] to scale each expert or [{2}, {3}, 1] for each row; "
            "for blocks, set {0}.block",
            name, to_string(view.shape), experts_, rows_);
      }
    } else if (scale.block != Dims{kScaleBlock, kScaleBlock}) {
      refuse("{}.block is {}, but must be [128, 128], or be left out", name, to_string(scale.block));
    } else {
      require_shape(view, {experts_, ceil_div(rows_, kScaleBlock), ceil_div(length_, kScaleBlock)},
                    "[experts, blocks of rows, blocks of columns]");
    }
    refuse_overlap(out_, view);
    form = {view.dtype, scale.block.empty() ? Layout::per_column : Layout::blocks};
    return transposed_view(view);
  }

  View bias(std::string_view name, const Input& bias, Form& form) const {
    return vectors(name, bias, rows_, form);
  }
  View smooth(std::string_view name, const Input& smooth, Form& form) const {
    return vectors(name, smooth, length_, form);
  }

 private:
  View vectors(std::string_view name, const Input& given, std::int64_t size, Form& form) const {
    if (!is_given(given)) return {};
    const CheckedView view(name, given, 0);
    if (!broadcasts_to(view, {experts_, size})) {
      refuse("{} has shape {}, but needs [{}, {}]: one vector for each expert", name, to_string(view.shape),
             experts_, size);
    }
    refuse_overlap(out_, view);
    form = {view.dtype, Layout::per_column};
    return {view.data, 0, step_of(view, 0), {step_of(view, 1)}};
  }

  const CheckedView& out_;
  std::int64_t experts_, rows_, length_;
};

Weights take_layer(const LayerNames& names, const ExpertWeights& given, const CheckedView& values,
                   const CheckedView& out, Layer& layer, View& smooth) {
  layer.b = form_of_weights(values, given.order);
  refuse_overlap(out, values);
  const LayerReader reader(values, out);
  Weights weights{transposed_view(values), reader.scale(names.scale, given.scale, layer.b_scale),
                  reader.bias(names.bias, given.bias, layer.bias)};
  weights.b.row_stride = 1;
  smooth = reader.smooth(names.smooth, given.smooth, layer.smooth);
  return weights;
}

void take_layers(Call& call, const FusedMoe& operation, const CheckedView& out) {
  MoeProblem& problem = call.problem;
  const CheckedView w1(kFirstNames.values, operation.w1.values, 0);
  const CheckedView w2(kSecondNames.values, operation.w2.values, 0);
  require_axes(w2, 3, "[experts, hidden, intermediate]");
  problem.experts = static_cast<std::int32_t>(w2.size(2));
  problem.inter = static_cast<std::int32_t>(w2.size(0));
  require_shape(w2, {problem.experts, problem.hidden, problem.inter}, "[experts, hidden, intermediate]");
  require_shape(w1, {problem.experts, (problem.has_up() ? 2 : 1) * w2.size(0), problem.hidden},
                problem.has_up() ? "[experts, 2 * intermediate, hidden] unless the gating is gate_only"
                                 : "[experts, intermediate, hidden] with the gating gate_only");
  call.gate = take_layer(kFirstNames, operation.w1, w1, out, problem.w1, call.x_smooth);
  call.down = take_layer(kSecondNames, operation.w2, w2, out, problem.w2, call.y_smooth);
}

void take_tokens(Call& call, const CheckedView& x, const CheckedView& out) {
  require_axes(x, 2, "[tokens, hidden]");
  require_shape(out, x.shape, "shaped like x");
  require_contiguous(x);
  require_contiguous(out);
  refuse_self_overlap(out);
  if (!same_elements(out, x)) refuse_overlap(out, x);
  MoeProblem& problem = call.problem;
  problem.tokens = static_cast<std::int32_t>(x.size(1));
  problem.hidden = static_cast<std::int32_t>(x.size(0));
  problem.x = {x.dtype, Layout::row_major, has_aligned_rows(x)};
  problem.out = {out.dtype, Layout::row_major, has_aligned_rows(out)};
  call.x = {x.data, step_of(x, 1), 1, {}};
  call.out = {out.data, step_of(out, 1), 1, {}};
}

/// It comes after the checks of the problem, which settle the scales that x must have.
void take_token_scales(Call& call, const Scale& scale, const CheckedView& out) {
  const MoeProblem& problem = call.problem;
  if (!problem.has_quantized_x()) {
    if (is_given(scale.values) || !scale.block.empty())
      refuse("x_scale is given, which is for an 8-bit x, but x is {}", name_of(problem.x.dtype));
    return;
  }
  if (!is_given(scale.values)) refuse("x is {}, so it needs x_scale", name_of(problem.x.dtype));
  const CheckedView view("x_scale", scale.values, 0);
  require_type(view, DType::f32);
  if (problem.has_block_scales()) {
    if (scale.block != Dims{1, kScaleBlock})
      refuse("x_scale.block is {}, but must be [1, 128], since the weights have blocks",
             to_string(scale.block));
    require_shape(view, {problem.tokens, ceil_div(problem.hidden, kScaleBlock)},
                  "[tokens, blocks of columns]");
  } else if (!scale.block.empty()) {
    refuse("x_scale.block is given, but the weights have no blocks");
  } else if (!broadcasts_to(view, {problem.tokens, 1})) {
    refuse("x_scale has shape {}, but needs [{}, 1] to scale each token, or [1] for all",
           to_string(view.shape), problem.tokens);
  }
  refuse_overlap(out, view);
  call.x_scale = matrix_view(view);
}

void take_routing(Call& call, const FusedMoe& operation, const CheckedView& out) {
  const CheckedView ids("ids", operation.ids, 0);
  const CheckedView weights("weights", operation.weights, 0);
  require_axes(ids, 2, "[tokens, top k]");
  require_shape(ids, {call.problem.tokens, ids.size(0)}, "[tokens, top k]");
  require_shape(weights, ids.shape, "shaped like ids");
  require_type(ids, DType::i32);
  require_type(weights, DType::f32);
  refuse_overlap(out, ids);
  refuse_overlap(out, weights);
  call.problem.topk = static_cast<std::int32_t>(ids.size(0));
  call.ids = matrix_view(ids);
  call.weights = matrix_view(weights);

  if (!is_given(operation.expert_map)) return;
  const CheckedView map("expert_map", operation.expert_map, 0);
  require_axes(map, 1, "a vector with an entry for each id");
  if (map.is_empty()) refuse("expert_map is empty, but needs an entry for each id; or leave it out");
  require_type(map, DType::i32);
  require_contiguous(map);
  refuse_overlap(out, map);
  call.problem.mapped_experts = static_cast<std::int32_t>(map.size(0));
  call.expert_map = static_cast<const std::int32_t*>(map.data);
}

void take_choices(MoeProblem& problem, const FusedMoe& operation, const Options& options) {
  problem.gating = operation.gating;
  problem.activation = operation.activation;
  problem.weight_on_input = operation.weight_on_input;
  problem.combine = operation.combine;
  if (const std::optional<bool> interleave = operation.schedule.interleave)
    problem.overlap = *interleave ? gemm::Overlap::always : gemm::Overlap::never;
  problem.set_sequence(operation.schedule.sequence);
  problem.max_sms = options.max_sms;
  problem.engine = options.engine;
  problem.batch_invariant = options.batch_invariant;
  problem.constant_weights = options.constant_weights;
  problem.dependent_launch = options.dependent_launch;
  problem.fast_accumulation = options.fast_accumulation;
  problem.config.pin(options.config);
}

void take_clamp(Call& call, const Clamp& clamp) {
  if (call.problem.activation < MoeActivation::clamped_swiglu)
    refuse("clamp is given, but only the activations clamped_swiglu and step_swiglu have one");
  check_clamp(clamp);
  call.clamp = clamp;
}

}  // namespace

Call analyze(const FusedMoe& operation, const Options& options) {
  Call call;
  const CheckedView out("out", operation.out, 0);
  take_choices(call.problem, operation, options);
  take_tokens(call, CheckedView("x", operation.x, 0), out);
  take_layers(call, operation, out);
  take_routing(call, operation, out);
  check_and_normalize(call.problem);
  take_token_scales(call, operation.x_scale, out);
  if (operation.clamp) take_clamp(call, *operation.clamp);
  if (call.problem.has_up()) cut_first_layer(call);
  return call;
}

}  // namespace jitgemm::ops::moe
