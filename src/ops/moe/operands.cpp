// Buffers for a problem that came from a file, where no call says what the strides are.
#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/moe/call.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::moe {
namespace {

using kernels::kChunkBytes;
using kernels::kScaleBlock;

/// Packed, except that its rows are `pitch` apart.
Operand make_operand(std::string name, DType dtype, const Dims& shape, std::int64_t pitch) {
  Dims padded = shape;
  padded[shape.size() - 1] = pitch;
  Operand operand{std::move(name), dtype, shape, packed_strides(padded)};
  // Any aligned address serves to measure it.
  const Input probe{&operand.bytes, dtype, operand.shape, operand.strides};
  const CheckedView view(operand.name, probe, 0);
  operand.bytes = view.end - view.begin;
  return operand;
}

Operand make_packed(std::string name, DType dtype, const Dims& shape) {
  return make_operand(std::move(name), dtype, shape, shape[shape.size() - 1]);
}

/// With the tightest pitch that has the form's alignment, or lacks it.
Operand make_rows(std::string name, const Form& form, const Dims& shape) {
  const std::int64_t length = shape[shape.size() - 1];
  const std::int64_t chunk = kChunkBytes / static_cast<std::int64_t>(size_of(form.dtype));
  return make_operand(std::move(name), form.dtype, shape,
                      form.aligned ? round_up(length, chunk) : length + (length % chunk == 0 ? 1 : 0));
}

void add_companions(std::vector<Operand>& list, const std::string& name, const Layer& layer,
                    const Dims& shape) {
  const std::int64_t experts = shape[0];
  const std::int64_t rows = shape[1];
  const std::int64_t length = shape[2];
  if (layer.b_scale.present()) {
    const Dims blocks{experts, ceil_div(rows, kScaleBlock), ceil_div(length, kScaleBlock)};
    list.push_back(make_packed(name + "_scale", layer.b_scale.dtype,
                               layer.b_scale.layout == Layout::blocks ? blocks : Dims{experts, rows, 1}));
  }
  if (layer.bias.present()) list.push_back(make_packed(name + "_bias", layer.bias.dtype, {experts, rows}));
  if (layer.smooth.present())
    list.push_back(make_packed(name + "_smooth", layer.smooth.dtype, {experts, length}));
}

/// The buffers, under the names of their operands.
class NamedBuffers {
 public:
  NamedBuffers(const MoeProblem& problem, std::span<void* const> buffers)
      : list_(operands(problem)), buffers_(buffers) {
    if (buffers.size() != list_.size())
      refuse("{} buffers were given, but the problem has {} operands", buffers.size(), list_.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (reinterpret_cast<std::uintptr_t>(buffers[i]) % kChunkBytes != 0)
        refuse("the buffer for {} is at {}, but must start on a multiple of 16", list_[i].name, buffers[i]);
    }
  }

  /// Not given, if the problem has no such operand.
  [[nodiscard]] Output operator[](const std::string& name) const {
    const auto found = std::ranges::find(list_, name, &Operand::name);
    if (found == list_.end()) return {};
    return {buffers_[found - list_.begin()], found->dtype, found->shape, found->strides};
  }

  [[nodiscard]] ExpertWeights layer(const std::string& name, const Layer& layer) const {
    const Dims block = layer.b_scale.layout == Layout::blocks ? Dims{kScaleBlock, kScaleBlock} : Dims{};
    return {.values = (*this)[name],
            .scale = {(*this)[name + "_scale"], block},
            .bias = (*this)[name + "_bias"],
            .smooth = (*this)[name + "_smooth"],
            .order = order_of(layer.b)};
  }

 private:
  std::vector<Operand> list_;
  std::span<void* const> buffers_;
};

}  // namespace

std::vector<Operand> operands(const MoeProblem& problem) {
  const Dims tokens{problem.tokens, problem.hidden};
  const Dims slots{problem.tokens, problem.topk};
  const Dims first{problem.experts, (problem.has_up() ? 2 : 1) * problem.inter, problem.hidden};
  const Dims second{problem.experts, problem.hidden, problem.inter};
  std::vector<Operand> list = {
      make_rows("x", problem.x, tokens),         make_rows("w1", problem.w1.b, first),
      make_rows("w2", problem.w2.b, second),     make_packed("ids", DType::i32, slots),
      make_packed("weights", DType::f32, slots), make_rows("out", problem.out, tokens)};
  list.back().is_output = true;
  add_companions(list, "w1", problem.w1, first);
  add_companions(list, "w2", problem.w2, second);
  if (problem.mapped_experts > 0)
    list.push_back(make_packed("expert_map", DType::i32, {problem.mapped_experts}));
  if (problem.has_quantized_x()) {
    const std::int64_t blocks = problem.has_block_scales() ? ceil_div(problem.hidden, kScaleBlock) : 1;
    list.push_back(make_packed("x_scale", DType::f32, {problem.tokens, blocks}));
  }
  return list;
}

Call call_on(const MoeProblem& problem, std::span<void* const> buffers) {
  const NamedBuffers named(problem, buffers);
  const bool x_has_blocks = problem.has_quantized_x() && problem.has_block_scales();
  Call call = analyze({.x = named["x"],
                       .x_scale = {named["x_scale"], x_has_blocks ? Dims{1, kScaleBlock} : Dims{}},
                       .w1 = named.layer("w1", problem.w1),
                       .w2 = named.layer("w2", problem.w2),
                       .ids = named["ids"],
                       .weights = named["weights"],
                       .out = named["out"],
                       .gating = problem.gating,
                       .expert_map = named["expert_map"]},
                      {});
  call.problem = problem;
  return call;
}

}  // namespace jitgemm::ops::moe
