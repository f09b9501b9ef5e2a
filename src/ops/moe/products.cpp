#include "ops/moe/products.hpp"

#include <algorithm>
#include <cmath>

#include "ops/gemm/custom.hpp"

namespace jitgemm::ops::moe {
namespace {

using gemm::CustomText, gemm::GemmProblem;

/// An activation as an expression of `gate` and `up`, and how many of the clamp's numbers it reads.
struct ActivationCode {
  std::string_view expression;
  bool includes_up = false;
  std::size_t scalars = 0;
};

ActivationCode code_of(MoeActivation activation) {
  constexpr std::array kCodes{
      ActivationCode{"silu(gate)"},
      ActivationCode{"gelu(gate)"},
      ActivationCode{"gelu_tanh(gate)"},
      ActivationCode{"relu(gate) * relu(gate)"},
      ActivationCode{"clamped_swiglu(gate, up, limit, sharpness, shift)", true, 3},
      ActivationCode{"step_swiglu(gate, up, limit)", true, 1},
  };
  return kCodes.at(static_cast<std::size_t>(activation));
}

void add_input(GemmProblem& product, CustomText& text, const char* name, const Form& form) {
  product.custom.inputs.at(text.inputs.size()) = form;
  text.inputs.emplace_back(name);
}

void write_activation(const MoeProblem& problem, GemmProblem& product, CustomText& text) {
  const ActivationCode code = code_of(problem.activation);
  if (!problem.has_up()) text.code += "float gate = acc;\n";
  if (problem.weight_on_input) {
    text.code += "gate = ptx::multiply(gate, weight);\n";
    if (problem.has_up()) text.code += "up = ptx::multiply(up, weight);\n";
  }
  text.code += "return ";
  text.code += code.expression;
  if (problem.has_up() && !code.includes_up) text.code += " * up";
  if (problem.w2.smooth.present()) {
    add_input(product, text, "factor", problem.w2.smooth);
    text.code += " * factor";
  }
  text.code += ';';
  text.scalars = {"limit", "sharpness", "shift"};
  text.scalars.resize(code.scalars);
}

void add_epilogue(const MoeProblem& problem, std::size_t index, GemmProblem& product) {
  CustomText text;
  if (index == weighted_product(problem)) add_input(product, text, "weight", {DType::f32, Layout::per_row});
  if (index == kFirst) {
    write_activation(problem, product, text);
  } else if (index == weighted_product(problem)) {
    text.code = "ptx::multiply(acc, weight)";
  } else {
    return;
  }
  product.custom.scalars = static_cast<std::uint8_t>(text.scalars.size());
  product.custom.text = gemm::checked_digest(text);
  product.custom_text = std::make_shared<const CustomText>(std::move(text));
}

/// The mean size of the groups that are not empty, if tokens choose their experts at random.
std::int32_t expected_rows(const MoeProblem& problem) {
  const double mean =
      static_cast<double>(problem.slots()) / std::max(problem.experts, problem.mapped_experts);
  return static_cast<std::int32_t>(
      std::clamp<double>(std::round(mean / -std::expm1(-mean)), 1, problem.slots()));
}

void route_rows(const MoeProblem& problem, Path path, std::size_t index, GemmProblem& product) {
  gemm::Routing& routing = product.routing;
  const bool reads_tokens = index == kFirst && !smooths_tokens(problem);
  routing.adds = index == kSecond && problem.combine != Combine::ordered;
  routing.overlap = problem.overlap;
  routing.sequence = problem.sequence;
  product.b_batch = problem.experts;
  if (path == Path::sorted) {
    product.m = problem.slots();
    product.batch = problem.experts;
    product.is_grouped = routing.has_table = true;
    product.grouping = Grouping::offsets;
    product.alignment = 1;
    product.expected_rows = expected_rows(problem);
    routing.gathered_rows = reads_tokens ? problem.tokens : 0;
    routing.scatters = routing.adds;
  } else {
    product.m = 1;
    product.batch = problem.slots();
    product.a_batch = reads_tokens ? problem.tokens : problem.slots();
    routing.picks_experts = true;
    routing.has_expert_map = problem.mapped_experts > 0;
    routing.has_settled_choice = index == kSecond || !reads_callers_x(problem);
  }
}

}  // namespace

bool first_product_quantizes(const MoeProblem& problem) {
  // A whole block of both the gate and the up is more than the portable skeleton's registers hold.
  return problem.has_block_scales() && is_fp8(problem.w1.b.dtype) &&
         !(problem.is_portable && problem.has_up());
}

MoeProblem settle_engine(MoeProblem problem, const Hardware& hardware) {
  const bool suits_wgmma =
      hardware.has_wgmma() && problem.sequence[0] == gemm::kEndOfSequence && problem.w1.b.aligned;
  problem.is_portable = problem.engine == Engine::automatic ? !suits_wgmma : problem.engine != Engine::wgmma;
  return problem;
}

DType result_type(const MoeProblem& problem, std::size_t product) {
  if (product == kFirst) return first_product_quantizes(problem) ? problem.w2.b.dtype : problem.out.dtype;
  return problem.combine == Combine::atomic_f32 ? DType::f32 : problem.out.dtype;
}

GemmProblem product_of(const MoeProblem& problem, Path path, std::size_t index) {
  const bool is_first = index == kFirst;
  const Layer& layer = is_first ? problem.w1 : problem.w2;
  const Form block_scales{.dtype = DType::f32, .layout = Layout::blocks, .block = 1};
  GemmProblem product;
  product.n = is_first ? problem.inter : problem.hidden;
  product.k = is_first ? problem.hidden : problem.inter;
  product.specialize = {.m = path == Path::decode, .n = true, .k = true};

  // Rows in the workspace start on multiples of 16 bytes.
  product.a = is_first && reads_callers_x(problem) ? problem.x : Form{layer.b.dtype, Layout::row_major, true};
  if (problem.is_quantized())
    product.a_scale = problem.has_block_scales() ? block_scales : Form{DType::f32, Layout::per_row};
  product.products[0] = {.b = layer.b, .b_scale = layer.b_scale, .c = {}, .bias = layer.bias, .out = {}};
  if (is_first && problem.has_up()) product.products[1] = product.products[0];
  const DType result = result_type(problem, index);
  product.out = !is_first && problem.combine == Combine::atomic
                    ? problem.out
                    : Form{result, Layout::row_major, is_aligned_when_packed(result, product.n)};
  if (is_first && first_product_quantizes(problem)) product.out_scale = block_scales;
  add_epilogue(problem, index, product);
  route_rows(problem, path, index, product);

  product.max_sms = problem.max_sms;
  product.engine = problem.engine;
  product.batch_invariant = problem.batch_invariant;
  product.dependent_launch = problem.dependent_launch;
  product.fast_accumulation = problem.fast_accumulation;
  return product;
}

}  // namespace jitgemm::ops::moe
