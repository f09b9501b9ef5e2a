// A gated MLP in two calls: hidden = silu(x @ gate^T) * (x @ up^T), and y = hidden @ down^T.
#include <cmath>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kTokens = 100;
constexpr int kModel = 128;
constexpr int kHidden = 320;
constexpr float kWeightUnit = 1.0F / 64;

bool gated_mlp() {
  using jitgemm::DType;
  const example::Matrix host_x = example::small_numbers(kTokens, kModel);
  const example::Matrix host_gate_up = example::small_numbers(2 * kHidden, kModel, kWeightUnit);
  const example::Matrix host_down = example::small_numbers(kModel, kHidden, kWeightUnit);

  // Engines keep both weights in one matrix. Two separate ones would go into .gate.b and .up.b.
  const auto [gate, up] =
      jitgemm::split({.b = example::upload_bf16(host_gate_up).transposed()}, jitgemm::Pairing::stacked);
  const jitgemm::Output hidden = example::allocate(DType::bf16, kTokens, kHidden);
  jitgemm::dual_gemm({.a = example::upload_bf16(host_x),
                      .gate = gate,
                      .up = up,
                      .out = hidden,
                      .activation = jitgemm::Activation::silu});

  const jitgemm::Output y = example::allocate(DType::bf16, kTokens, kModel);
  jitgemm::gemm({.a = hidden, .b = example::upload_bf16(host_down).transposed(), .out = y});

  // One rounding to bf16, after arithmetic in fp32.
  constexpr example::Tolerance kTolerance{.relative = 0x1p-8, .absolute = 1e-4};
  const auto swiglu = [&](int row, int column) {
    const double gated = dot(host_x, row, host_gate_up, column);
    return gated / (1 + std::exp(-gated)) * dot(host_x, row, host_gate_up, kHidden + column);
  };
  const example::Matrix host_hidden = example::download(hidden);
  const auto projection = [&](int row, int column) { return dot(host_hidden, row, host_down, column); };
  return example::check("silu(x @ gate^T) * (x @ up^T)", hidden, swiglu, kTolerance) &&
         example::check("hidden @ down^T", y, projection, kTolerance);
}

}  // namespace

int main() { return example::run(gated_mlp); }
