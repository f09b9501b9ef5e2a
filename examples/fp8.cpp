// A linear layer in fp8, with a scale for each 1x128 block of the tokens and each 128x128 block of the
// weights.
#include <cmath>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kTokens = 100;
constexpr int kOutputs = 256;
constexpr int kInputs = 384;
constexpr int kBlock = 128;

/// Blocks of different magnitudes, which e4m3 holds exactly under scales that are powers of two.
example::Matrix uneven(int rows, int block_rows) {
  constexpr int kMagnitudes = 4;
  example::Matrix matrix = example::small_numbers(rows, kInputs);
  for (int row = 0; row < rows; ++row) {
    for (int k = 0; k < kInputs; ++k)
      matrix(row, k) = std::ldexp(matrix(row, k), (row / block_rows + k / kBlock) % kMagnitudes);
  }
  return matrix;
}

bool fp8_layer() {
  using jitgemm::DType;
  const example::Matrix host_x = uneven(kTokens, 1);
  const example::Matrix host_w = uneven(kOutputs, kBlock);

  // The weights are quantised once. An fp8 checkpoint holds these two tensors already.
  const jitgemm::Output w = example::allocate(DType::e4m3, kOutputs, kInputs);
  const jitgemm::OutputScale w_scale{
      .values = example::allocate(DType::f32, kOutputs / kBlock, kInputs / kBlock),
      .block = {kBlock, kBlock},
      .power_of_two = true};
  jitgemm::quantize({.in = example::upload_bf16(host_w), .out = w, .scale = w_scale});

  // Scales may have any strides, but those of the tokens are read fastest when they run along M.
  const jitgemm::Output x = example::allocate(DType::e4m3, kTokens, kInputs);
  const jitgemm::OutputScale x_scale{
      .values = example::allocate(DType::f32, kInputs / kBlock, kTokens).transposed(),
      .block = {1, kBlock},
      .power_of_two = true};
  jitgemm::quantize({.in = example::upload_bf16(host_x), .out = x, .scale = x_scale});

  const jitgemm::Output y = example::allocate(DType::f32, kTokens, kOutputs);
  jitgemm::gemm({.a = x,
                 .b = w.transposed(),
                 .out = y,
                 .a_scale = x_scale,
                 .b_scale = jitgemm::Scale(w_scale).transposed()});

  return example::check("x @ w^T in e4m3", y,
                        [&](int row, int column) { return dot(host_x, row, host_w, column); });
}

}  // namespace

int main() { return example::run(fp8_layer); }
