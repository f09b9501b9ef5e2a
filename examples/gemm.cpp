// A linear layer, y = relu(x @ w^T + bias), checked against the CPU.
#include <algorithm>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kTokens = 200;
constexpr int kOutputs = 512;
constexpr int kInputs = 256;

bool linear_layer() {
  using jitgemm::DType;
  const example::Matrix host_x = example::small_numbers(kTokens, kInputs);
  const example::Matrix host_w = example::small_numbers(kOutputs, kInputs);
  const example::Matrix host_bias = example::small_numbers(1, kOutputs);

  const jitgemm::Input x = example::upload_bf16(host_x);
  const jitgemm::Input w = example::upload_bf16(host_w);
  // A tensor is a pointer to device memory, a type, a shape and, unless it is packed, strides.
  const jitgemm::Input bias{example::upload(host_bias.values), DType::f32, {kOutputs}};
  const jitgemm::Output y = example::allocate(DType::f32, kTokens, kOutputs);
  const jitgemm::Epilogue epilogue{.bias = bias, .activation = jitgemm::Activation::relu};

  // The first call writes and compiles a kernel for this problem, or finds it in the cache.
  jitgemm::gemm({.a = x, .b = w.transposed(), .out = y, .epilogue = epilogue});

  return example::check("relu(x @ w^T + bias)", y, [&](int row, int column) {
    return std::max(dot(host_x, row, host_w, column) + host_bias(0, column), 0.0);
  });
}

}  // namespace

int main() { return example::run(linear_layer); }
