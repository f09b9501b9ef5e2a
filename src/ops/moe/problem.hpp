// Everything that selects the kernels of a fused_moe() call.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <jitgemm/fused_moe.hpp>

#include "ops/gemm/problem.hpp"
#include "ops/operation.hpp"
#include "ops/pinned_config.hpp"

namespace jitgemm::ops::moe {

using gemm::Form;
using kernels::Layout;

/// One linear layer of the experts, as a product sees it: the weights are its B, [K, N].
struct Layer {
  Form b{DType::bf16, Layout::column_major};  ///< Or permuted.
  /// per_column, blocks or absent, alike in both layers. A scale for each expert is per_column with a stride
  /// of 0. A block covers 128 columns, or 64 of each half of interleaved weights.
  Form b_scale;
  Form bias;    ///< per_column or absent.
  Form smooth;  ///< per_column, with K values for each expert, or absent. Only with per_column scales.
};

/// A value with no padding and no pointer, so that its bytes serve as a key.
struct MoeProblem {
  /// tokens * topk is at most kMaxSize. `experts` counts those that w1 and w2 hold. Only `tokens` and
  /// `hidden` may be 0.
  std::int32_t tokens = 0, experts = 0, topk = 0, hidden = 0, inter = 0;
  std::int32_t mapped_experts = 0;  ///< The length of the expert map, or 0 if there is none.
  std::int32_t max_sms = 0;

  /// Row-major, and of one type unless x is quantised. Both are aligned only if their rows also end on a
  /// multiple of 16 bytes.
  Form x{DType::bf16, Layout::row_major}, out{DType::bf16, Layout::row_major};
  Layer w1, w2;  ///< w1 describes the gate and the up alike.
  Gating gating = Gating::stacked;
  MoeActivation activation = MoeActivation::silu;
  bool weight_on_input = false;
  Combine combine = Combine::ordered;
  gemm::Overlap overlap = gemm::Overlap::automatic;
  gemm::Sequence sequence{gemm::kEndOfSequence};

  Engine engine = Engine::automatic;
  bool batch_invariant = false;  ///< Only with Combine::ordered.
  bool constant_weights = false;
  bool dependent_launch = true;
  bool fast_accumulation = false;
  /// For the benchmark, and of no effect on kernels: the percentage of tokens that go to the first two
  /// experts.
  std::uint8_t skew = 0;
  /// Whether the first product cannot count on wgmma. No caller sets it: settle_engine() does.
  bool is_portable = false;
  PinnedConfig<160> config = {};

  [[nodiscard]] bool is_empty() const { return tokens == 0 || hidden == 0; }
  [[nodiscard]] std::int32_t slots() const { return tokens * topk; }
  [[nodiscard]] bool has_up() const { return gating != Gating::gate_only; }
  [[nodiscard]] bool is_quantized() const { return w1.b_scale.present(); }
  [[nodiscard]] bool has_block_scales() const { return w1.b_scale.layout == Layout::blocks; }
  /// Whether the caller brings x in 8 bits, with f32 scales for what the layer would have given one.
  [[nodiscard]] bool has_quantized_x() const { return size_of(x.dtype) == 1; }
  [[nodiscard]] bool quantizes_x_in_blocks() const { return has_block_scales() && !has_quantized_x(); }
  void set_sequence(std::span<const std::uint8_t> masks);
  /// Copies everything that comes from jitgemm::Options.
  void take_options_from(const MoeProblem& other);
  bool operator==(const MoeProblem& other) const;
};
static_assert(std::has_unique_object_representations_v<MoeProblem>);

/// The Form::block of weights in that order, and the reverse.
std::uint8_t rows_together(WeightOrder order);
WeightOrder order_of(const Form& weights);

/// Whether packed rows of that length each start on a multiple of 16 bytes.
bool is_aligned_when_packed(DType dtype, std::int64_t length);

/// Refuses sizes, types and options that do not go together, and resets those that have no effect. Every
/// MoeProblem passes through it before it is planned.
void check_and_normalize(MoeProblem& problem);

/// The buffers that Plan::run() takes: x, w1, w2, ids, weights, out, and then those present of w1_scale,
/// w1_bias, w1_smooth, w2_scale, w2_bias, w2_smooth, expert_map and x_scale.
std::vector<Operand> operands(const MoeProblem& problem);

/// Defined with the rest of the JSON form.
std::string to_json(const MoeProblem& problem);

/// The problem behind the interface that the runtime knows. It is defined with the planner.
std::shared_ptr<const Problem> make_problem(const MoeProblem& problem);

}  // namespace jitgemm::ops::moe
