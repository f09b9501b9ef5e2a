// A custom epilogue: a residual is added to the product, and the sum is held softly within a cap.
#include <cmath>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kTokens = 100;
constexpr int kOutputs = 256;
constexpr int kInputs = 128;

bool capped_logits() {
  const example::Matrix host_x = example::small_numbers(kTokens, kInputs);
  const example::Matrix host_w = example::small_numbers(kOutputs, kInputs, 0.5F);
  const example::Matrix host_residual = example::small_numbers(kTokens, kOutputs);

  const jitgemm::Input x = example::upload_bf16(host_x);
  const jitgemm::Input w = example::upload_bf16(host_w);
  const jitgemm::Input residual = example::upload_bf16(host_residual);
  const jitgemm::Output y = example::allocate(jitgemm::DType::f32, kTokens, kOutputs);

  bool is_right = true;
  // The code is compiled into the kernel and its operands are not, so the second cap needs no compile.
  for (const float cap : {30.0F, 50.0F}) {
    const jitgemm::CustomEpilogue soft_cap{.code = "cap * tanhf((acc + residual) / cap)",
                                           .inputs = {{"residual", residual}},
                                           .scalars = {{"cap", cap}}};
    jitgemm::gemm({.a = x, .b = w.transposed(), .out = y, .epilogue = {.custom = soft_cap}});

    const auto wanted = [&](int row, int column) {
      return cap * std::tanh((dot(host_x, row, host_w, column) + host_residual(row, column)) / cap);
    };
    is_right &= example::check("cap * tanh((x @ w^T + residual) / cap)", y, wanted, {.relative = 1e-6});
  }
  return is_right;
}

}  // namespace

int main() { return example::run(capped_logits); }
