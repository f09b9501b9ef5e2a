#include "bench/gemm/peer.hpp"

#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include <jitgemm/dual_gemm.hpp>

#include "bench/gemm/elementwise.hpp"
#include "bench/gemm/reference.hpp"

namespace jitgemm::bench {
namespace {

/// What is left for the pass to do, once the BLAS has stored the products.
ElementCode code_of_pass(const Product& product) {
  if (!product.custom.text.empty()) return product.custom;
  if (product.clamps) {
    const Clamp clamp;
    return {fmt::format(
        "const float g = gate > {0:#}F ? {0:#}F : gate;"
        "return g * sigmoid({1:#}F * g) * ((up > {0:#}F ? {0:#}F : up < -{0:#}F ? -{0:#}F : up) + {2:#}F);",
        clamp.limit, clamp.alpha, clamp.beta)};
  }
  const std::string function =
      product.activation == Activation::none ? "" : activation_name(product.activation);
  return {function + (product.is_dual() ? "(gate) * up" : "(acc)")};
}

/// The one product whose columns are those of the gate and then those of the up, if the operands lie so.
std::optional<Product> stacked(const Product& dual) {
  Product both = dual;
  both.n *= 2;
  for (const char* name : {"c", "bias", "gate_out", "up_c", "up_bias", "up_out"}) {
    if (dual.find(name)) return std::nullopt;
  }
  if (dual.n % std::max<std::int64_t>(dual.b_block, 1) != 0) return std::nullopt;
  if (dual.find("b_scale").has_value() != dual.find("up_b_scale").has_value()) return std::nullopt;
  for (const Data& data : data_of(dual)) {
    if (data.operand.name != "up_b" && data.operand.name != "up_b_scale") continue;
    if (!data.follows) return std::nullopt;
    both.operands[*data.follows].shape[1] *= 2;
  }
  return both;
}

/// A BLAS call and then a pass. A dense product is finished in place, which makes the best use of L2.
std::vector<Call> two_steps(const Product& product, const Gpu& gpu, const Blas& blas,
                            const Pointers& sample) {
  const ElementCode code = code_of_pass(product);
  std::optional<Product> first = product.is_dual() ? stacked(product) : product;
  if (!first || !Elementwise::can_pass_over(product, code)) return {};
  if (product.is_dual() || product.custom.text.empty()) first->activation = Activation::none;
  Operand& between = first->operands[Product::kOut];
  const bool is_packed = between.strides == Dims{product.n, 1};
  between.shape = {first->m, first->n};
  between.strides = {first->n, 1};

  const auto scratch = std::make_shared<Buffer>(gpu);
  if (product.is_dual() || !is_packed) scratch->reserve(static_cast<std::size_t>(bytes_of(between)));
  const auto redirected = [scratch](Pointers pointers) {
    if (scratch->bytes() > 0) pointers[Product::kOut] = pointer_to(scratch->address());
    return pointers;
  };
  std::vector<Call> calls = blas.suggestions(*first, redirected(sample));
  if (calls.empty()) return {};
  const auto elementwise = std::make_shared<const Elementwise>(gpu, product, code);
  for (Call& call : calls) {
    call = [multiply = call, elementwise, redirected](const Pointers& pointers) {
      const Pointers first_pointers = redirected(pointers);
      multiply(first_pointers);
      elementwise->pass(first_pointers[Product::kOut], pointers);
    };
  }
  return calls;
}

}  // namespace

std::optional<Peer> peer_of(const Product& product, const Gpu& gpu, const Blas& blas,
                            const Rotation& rotation) {
  if (product.grouping || product.find("out_scale")) return std::nullopt;
  if (!product.is_dual() && product.custom.text.empty()) {
    std::vector<Call> calls = blas.suggestions(product, rotation.sets.front());
    if (!calls.empty()) return Peer{std::move(calls), reference_of(product, gpu, rotation)};
    if (product.activation == Activation::none) return std::nullopt;
  }
  std::vector<Call> calls = two_steps(product, gpu, blas, rotation.sets.front());
  if (calls.empty()) return std::nullopt;
  Product rounding = product;
  rounding.rounds_products = true;
  return Peer{std::move(calls), reference_of(rounding, gpu, rotation)};
}

}  // namespace jitgemm::bench
