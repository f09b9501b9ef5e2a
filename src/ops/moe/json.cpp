#include "ops/moe/json.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/json/options.hpp"
#include "ops/moe/problem.hpp"

namespace jitgemm::ops::moe {
namespace {

using gemm::Overlap;

// clang-format off
constexpr auto kScalings = std::to_array<Choice>({
    {"none", Layout::absent}, {"row", Layout::per_column}, {"block", Layout::blocks},
    {"channel", Layout::per_column}, {"tensor", Layout::per_column}});
constexpr auto kOrders = std::to_array<Choice>({
    {"plain", WeightOrder::plain}, {"permuted_16", WeightOrder::permuted_16}, {"permuted_32", WeightOrder::permuted_32}});
constexpr auto kGatings = std::to_array<Choice>({
    {"stacked", Gating::stacked}, {"interleaved", Gating::interleaved}, {"gate_only", Gating::gate_only}});
constexpr auto kActivations = std::to_array<Choice>({
    {"silu", MoeActivation::silu}, {"gelu", MoeActivation::gelu}, {"gelu_tanh", MoeActivation::gelu_tanh},
    {"relu2", MoeActivation::relu2}, {"clamped_swiglu", MoeActivation::clamped_swiglu},
    {"step_swiglu", MoeActivation::step_swiglu}});
constexpr auto kCombines = std::to_array<Choice>({
    {"ordered", Combine::ordered}, {"atomic", Combine::atomic}, {"atomic_f32", Combine::atomic_f32}});
constexpr auto kOverlaps = std::to_array<Choice>({
    {"auto", Overlap::automatic}, {"on", Overlap::always}, {"off", Overlap::never},
    {"true", Overlap::always}, {"false", Overlap::never}});
constexpr auto kEngines = std::to_array<Choice>({
    {"auto", Engine::automatic}, {"wgmma", Engine::wgmma}, {"mma", Engine::mma}, {"simt", Engine::simt}});

constexpr auto kKeys = std::to_array<Key>({
    {"tokens", Kind::size, "the rows of x"},
    {"experts", Kind::size, "the experts whose weights are here"},
    {"topk", Kind::size, "the slots of each token"},
    {"hidden", Kind::size, "the length of a token"},
    {"inter", Kind::size, "the intermediate size: the outputs of each expert's activation"},
    {"dtype", Kind::dtype, "the type of the weights: bf16 (default), f16, e4m3, e5m2 or i8"},
    {"x_dtype", Kind::dtype, "the type of x with 8-bit weights: bf16 (default), f16, or theirs if x comes quantised"},
    {"out", Kind::dtype, "the type of the output: that of x, or if x is quantised bf16 (default) or f16"},
    {"scaling", Kind::choice, "what one scale of 8-bit weights covers: row (default; the same as tensor) or block", kScalings},
    {"w1_scale", Kind::dtype, "the type of w1's scales: f32 (default), bf16, f16 or e8m0"},
    {"w2_scale", Kind::dtype, "the same for w2"},
    {"w1_bias", Kind::operand, "adds a bias in the first layer: true for the type of the output, or a type"},
    {"w2_bias", Kind::operand, "the same for the second"},
    {"w1_smooth", Kind::operand, "multiplies the first layer's input before it is quantised: true for f32, or a type"},
    {"w2_smooth", Kind::operand, "the same for the second"},
    {"w1_order", Kind::choice, "plain (default), permuted_16 or permuted_32", kOrders},
    {"w2_order", Kind::choice, "plain (default), permuted_16 or permuted_32", kOrders},
    {"gating", Kind::choice, "the rows of w1: stacked (default), interleaved or gate_only", kGatings},
    {"activation", Kind::choice, "silu (default), gelu, gelu_tanh, relu2, clamped_swiglu or step_swiglu", kActivations},
    {"expert_map", Kind::count, "the length of the expert map (default 0: none)"},
    {"weight_on_input", Kind::flag, "applies the router's weight before the activation"},
    {"combine", Kind::choice, "how a token's slots are added: ordered (default), atomic or atomic_f32", kCombines},
    {"interleave", Kind::choice, "runs an epilogue beside the next main loop: auto (default), on or off", kOverlaps},
    {"sequence", Kind::text, "the portable main loop's masks of memory operations, such as 8,4,8,1"},
    {"skew", Kind::count, "for bench, the percentage of tokens sent to the first two experts (default 0)"},
    {"x_aligned", Kind::flag, "whether the rows of x are 16-byte aligned (default: as if packed)"},
    {"w1_aligned", Kind::flag, "the same for w1"},
    {"w2_aligned", Kind::flag, "the same for w2"},
    {"out_aligned", Kind::flag, "whether the output's lines are 16-byte aligned (default: as if packed)"},
    kFastAccumulationKey,
    {"engine", Kind::choice, "the instructions that multiply: auto (default), wgmma, mma or simt", kEngines},
    kMaxSmsKey,
    kBatchInvariantKey,
    {"constant_weights", Kind::flag, "as for a GEMM, but of no effect here"},
    kDependentLaunchKey,
    kConfigKey});
// clang-format on

struct LayerKeys {
  Layer MoeProblem::*layer;
  std::int32_t MoeProblem::*length;
  std::string_view scale, bias, smooth, order, aligned;
};

constexpr std::array kLayers{LayerKeys{&MoeProblem::w1, &MoeProblem::hidden, "w1_scale", "w1_bias",
                                       "w1_smooth", "w1_order", "w1_aligned"},
                             LayerKeys{&MoeProblem::w2, &MoeProblem::inter, "w2_scale", "w2_bias",
                                       "w2_smooth", "w2_order", "w2_aligned"}};

DType usual_wide_type(DType dtype) { return size_of(dtype) == 1 ? DType::bf16 : dtype; }

Form read_vectors(const Fields& fields, std::string_view key, DType usual) {
  if (!fields.has(key)) return {};
  return {fields.get(key, kUsualDType) == kUsualDType ? usual : fields.get<DType>(key), Layout::per_column};
}

void read_layer(const Fields& fields, const LayerKeys& keys, DType dtype, MoeProblem& problem) {
  Layer& layer = problem.*keys.layer;
  const WeightOrder order = fields.get(keys.order, WeightOrder::plain);
  layer.b = {dtype, order == WeightOrder::plain ? Layout::column_major : Layout::permuted,
             fields.get(keys.aligned, is_aligned_when_packed(dtype, problem.*keys.length)),
             rows_together(order)};
  const bool has_scale = size_of(dtype) == 1 || fields.has(keys.scale);
  if (const Layout scaling = fields.get("scaling", has_scale ? Layout::per_column : Layout::absent);
      scaling != Layout::absent) {
    layer.b_scale = {fields.get(keys.scale, DType::f32), scaling};
  }
  layer.bias = read_vectors(fields, keys.bias, problem.out.dtype);
  layer.smooth = read_vectors(fields, keys.smooth, DType::f32);
}

std::vector<std::uint8_t> read_masks(std::string_view text) {
  std::vector<std::uint8_t> masks;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::string_view word = trimmed(text.substr(start, end - start));
    const auto [stop, error] = std::from_chars(word.begin(), word.end(), masks.emplace_back());
    if (error != std::errc{} || stop != word.end())
      refuse(R"("sequence" holds "{:.60}", but must list masks from 0 to 127, such as 8,4,8,1)", word);
    start = end + 1;
  }
  return masks;
}

void read_options(const Fields& fields, MoeProblem& problem) {
  constexpr int kAllTokens = 100;
  const int skew = fields.get("skew", 0);
  if (skew > kAllTokens) refuse(R"("skew" is {}, but is a percentage of the tokens)", skew);
  problem.skew = static_cast<std::uint8_t>(skew);
  read_product_options(fields, problem);
}

std::shared_ptr<const Problem> read(const Fields& fields) {
  MoeProblem problem;
  problem.tokens = fields.get("tokens", 0);
  problem.experts = fields.get("experts", 0);
  problem.topk = fields.get("topk", 0);
  problem.hidden = fields.get("hidden", 0);
  problem.inter = fields.get("inter", 0);
  problem.mapped_experts = fields.get("expert_map", 0);
  const DType dtype = fields.get("dtype", DType::bf16);
  problem.x.dtype = fields.get("x_dtype", usual_wide_type(dtype));
  problem.out.dtype = fields.get("out", usual_wide_type(problem.x.dtype));
  problem.x.aligned = fields.get("x_aligned", is_aligned_when_packed(problem.x.dtype, problem.hidden));
  problem.out.aligned = fields.get("out_aligned", is_aligned_when_packed(problem.out.dtype, problem.hidden));
  for (const LayerKeys& keys : kLayers) read_layer(fields, keys, dtype, problem);
  problem.gating = fields.get("gating", problem.gating);
  problem.activation = fields.get("activation", problem.activation);
  problem.weight_on_input = fields.get("weight_on_input", problem.weight_on_input);
  problem.combine = fields.get("combine", problem.combine);
  problem.overlap = fields.get("interleave", problem.overlap);
  problem.set_sequence(read_masks(fields.text("sequence")));
  read_options(fields, problem);
  check_and_normalize(problem);
  return make_problem(problem);
}

void write_layer(Fields& fields, const LayerKeys& keys, const MoeProblem& problem) {
  const Layer& layer = problem.*keys.layer;
  if (layer.b_scale.present()) fields.set_unless(keys.scale, layer.b_scale.dtype, DType::f32);
  if (layer.bias.present()) fields.set(keys.bias, layer.bias.dtype);
  if (layer.smooth.present()) fields.set(keys.smooth, layer.smooth.dtype);
  fields.set_unless(keys.order, order_of(layer.b), WeightOrder::plain);
  fields.set_unless(keys.aligned, layer.b.aligned,
                    is_aligned_when_packed(layer.b.dtype, problem.*keys.length));
}

void write_options(Fields& fields, const MoeProblem& problem) {
  const MoeProblem usual;
  fields.set_unless("skew", problem.skew, usual.skew);
  write_product_options(problem, fields);
}

bool needs_every_value(const Fields& /*fields*/, std::string_view size) { return size != "tokens"; }

std::vector<std::string_view> token_dependent_flags(const Fields& /*fields*/) { return {}; }

}  // namespace

constexpr JsonForm kJsonForm = {.name = "fused_moe",
                                .keys = kKeys,
                                .tokens = "tokens",
                                .read = read,
                                .needs_every_value = needs_every_value,
                                .token_dependent_flags = token_dependent_flags};

std::string to_json(const MoeProblem& problem) {
  const MoeProblem usual;
  Fields fields(kJsonForm);
  fields.set("tokens", problem.tokens);
  fields.set("experts", problem.experts);
  fields.set("topk", problem.topk);
  fields.set("hidden", problem.hidden);
  fields.set("inter", problem.inter);
  fields.set_unless("expert_map", problem.mapped_experts, usual.mapped_experts);
  fields.set("dtype", problem.w1.b.dtype);
  fields.set_unless("x_dtype", problem.x.dtype, usual_wide_type(problem.w1.b.dtype));
  fields.set_unless("out", problem.out.dtype, usual_wide_type(problem.x.dtype));
  fields.set_unless("scaling", problem.w1.b_scale.layout, Layout::absent);
  fields.set_unless("x_aligned", problem.x.aligned, is_aligned_when_packed(problem.x.dtype, problem.hidden));
  fields.set_unless("out_aligned", problem.out.aligned,
                    is_aligned_when_packed(problem.out.dtype, problem.hidden));
  for (const LayerKeys& keys : kLayers) write_layer(fields, keys, problem);
  fields.set_unless("gating", problem.gating, usual.gating);
  fields.set_unless("activation", problem.activation, usual.activation);
  fields.set_unless("weight_on_input", problem.weight_on_input, usual.weight_on_input);
  fields.set_unless("combine", problem.combine, usual.combine);
  fields.set_unless("interleave", problem.overlap, usual.overlap);
  const auto* end = std::ranges::find(problem.sequence, gemm::kEndOfSequence);
  if (end != problem.sequence.begin())
    fields.set_text("sequence", fmt::format("{}", fmt::join(problem.sequence.begin(), end, ",")));
  write_options(fields, problem);
  return fields.to_json();
}

}  // namespace jitgemm::ops::moe
