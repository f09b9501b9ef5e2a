// A mixture-of-experts layer in two calls: the router's choice, and then the experts.
#include <cmath>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kTokens = 50;
constexpr int kExperts = 4;
constexpr int kTopk = 2;
constexpr int kHidden = 128;
constexpr int kInter = 96;
constexpr float kWeightUnit = 1.0F / 64;

/// The experts' matrices, stacked in one, as [experts, N, K].
jitgemm::Input upload_experts(const example::Matrix& stack) {
  jitgemm::Input view = example::upload_bf16(stack);
  view.shape = {kExperts, stack.rows / kExperts, stack.columns};
  return view;
}

bool mixture_of_experts() {
  using jitgemm::DType;
  const example::Matrix x = example::small_numbers(kTokens, kHidden);
  const example::Matrix w1 = example::small_numbers(kExperts * 2 * kInter, kHidden, kWeightUnit);
  const example::Matrix w2 = example::small_numbers(kExperts * kHidden, kInter, kWeightUnit);

  const jitgemm::Output ids = example::allocate(DType::i32, kTokens, kTopk);
  const jitgemm::Output weights = example::allocate(DType::f32, kTokens, kTopk);
  jitgemm::route({.logits = example::upload_bf16(example::small_numbers(kTokens, kExperts)),
                  .ids = ids,
                  .weights = weights,
                  .renormalize = true});

  // The host never waits to learn how many tokens each expert has.
  const jitgemm::Output out = example::allocate(DType::bf16, kTokens, kHidden);
  jitgemm::fused_moe({.x = example::upload_bf16(x),
                      .w1 = {upload_experts(w1)},
                      .w2 = {upload_experts(w2)},
                      .ids = ids,
                      .weights = weights,
                      .out = out});

  constexpr int kSlots = kTokens * kTopk;
  const std::vector<int> experts = example::download<int>(ids.data, kSlots);
  const example::Matrix shares = example::download(weights);
  example::Matrix y{kSlots, kInter};
  for (int slot = 0; slot < kSlots; ++slot) {
    for (int i = 0; i < kInter; ++i) {
      const int gate_row = experts[slot] * 2 * kInter + i;
      const double gate = dot(x, slot / kTopk, w1, gate_row);
      y(slot, i) =
          static_cast<float>(gate / (1 + std::exp(-gate)) * dot(x, slot / kTopk, w1, gate_row + kInter));
    }
  }
  const auto layer = [&](int token, int column) {
    double sum = 0;
    for (int slot = token * kTopk; slot < (token + 1) * kTopk; ++slot)
      sum += shares.values[slot] * dot(y, slot, w2, experts[slot] * kHidden + column);
    return sum;
  };
  // The activations and each expert's output are rounded to bf16 on the way, and all are about 1 in size.
  return example::check("the weighted sum of the experts", out, layer,
                        {.relative = 0x1p-7, .absolute = 0x1p-7});
}

}  // namespace

int main() { return example::run(mixture_of_experts); }
