// The experts of a mixture in one launch: tokens sorted by expert, each multiplied by its expert's weights.
#include <algorithm>
#include <cstdint>
#include <vector>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kExperts = 4;
constexpr int kTokens = 200;
constexpr int kOutputs = 128;
constexpr int kInputs = 256;

bool experts() {
  using jitgemm::DType;
  const example::Matrix host_x = example::small_numbers(kTokens, kInputs);
  const example::Matrix host_w = example::small_numbers(kExperts * kOutputs, kInputs);
  // The row at which each expert's tokens end. A router would write these on the device, where they stay.
  const std::vector<std::int32_t> ends = {37, 37, 171, kTokens};

  const jitgemm::Input w{example::upload_bf16(host_w).data, DType::bf16, {kExperts, kOutputs, kInputs}};
  const jitgemm::Output y = example::allocate(DType::f32, kTokens, kOutputs);
  jitgemm::grouped_gemm({.a = example::upload_bf16(host_x),
                         .b = w.transposed(),
                         .out = y,
                         .grouping = jitgemm::Grouping::offsets,
                         .groups = {example::upload(ends), DType::i32, {kExperts}}});

  return example::check("x @ w[expert]^T", y, [&](int row, int column) {
    const auto expert = static_cast<int>(std::ranges::upper_bound(ends, row) - ends.begin());
    return dot(host_x, row, host_w, expert * kOutputs + column);
  });
}

}  // namespace

int main() { return example::run(experts); }
