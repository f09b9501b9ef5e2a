// A linear layer, y = relu(x @ w^T + bias), checked against the CPU.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <vector>

#include <jitgemm/jitgemm.hpp>

#include "device.hpp"

namespace {

constexpr std::size_t kTokens = 200;
constexpr std::size_t kOutputs = 512;
constexpr std::size_t kInputs = 256;

/// Sums of these are exact in fp32, so the result must equal the CPU's in every element.
std::vector<float> small_integers(std::size_t count) {
  std::mt19937 random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(std::uniform_int_distribution(-4, 4)(random));
  return values;
}

/// A bf16 is the upper half of a float.
std::vector<std::uint16_t> to_bf16(const std::vector<float>& values) {
  std::vector<std::uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(),
                         [](float value) { return std::bit_cast<std::uint32_t>(value) >> 16U; });
  return halves;
}

std::size_t count_wrong_elements() {
  using jitgemm::DType;
  const std::vector<float> host_x = small_integers(kTokens * kInputs);
  const std::vector<float> host_w = small_integers(kOutputs * kInputs);
  const std::vector<float> host_bias = small_integers(kOutputs);

  example::use_first_gpu();
  const jitgemm::Input x{example::upload(to_bf16(host_x)), DType::bf16, {kTokens, kInputs}};
  const jitgemm::Input w{example::upload(to_bf16(host_w)), DType::bf16, {kOutputs, kInputs}};
  const jitgemm::Input bias{example::upload(host_bias), DType::f32, {kOutputs}};
  const jitgemm::Output y{
      example::upload(std::vector(kTokens * kOutputs, NAN)), DType::f32, {kTokens, kOutputs}};

  // The first call writes and compiles a kernel for this problem, or finds it in the cache.
  jitgemm::gemm({.a = x,
                 .b = w.transposed(),
                 .out = y,
                 .epilogue = {.bias = bias, .activation = jitgemm::Activation::relu}});

  const std::vector<float> host_y = example::download<float>(y.data, kTokens * kOutputs);
  std::size_t wrong = 0;
  for (std::size_t row = 0; row < kTokens; ++row) {
    for (std::size_t column = 0; column < kOutputs; ++column) {
      float sum = host_bias[column];
      for (std::size_t k = 0; k < kInputs; ++k)
        sum += host_x[row * kInputs + k] * host_w[column * kInputs + k];
      if (host_y[row * kOutputs + column] != std::max(sum, 0.0F)) ++wrong;
    }
  }
  return wrong;
}

}  // namespace

int main() {
  try {
    const std::size_t wrong = count_wrong_elements();
    std::printf("relu(x @ w^T + bias) at %zu x %zu x %zu: %zu of %zu elements differ from the CPU's\n",
                kTokens, kOutputs, kInputs, wrong, kTokens * kOutputs);
    return wrong == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
