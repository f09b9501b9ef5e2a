// One call of quantize(), checked bit for bit against the rule in docs/quantization.md.
#pragma once

#include <functional>
#include <vector>

#include <gtest/gtest.h>

#include <jitgemm/jitgemm.hpp>

#include "support/tensor.hpp"

namespace jitgemm::testing {

enum class Extent : std::uint8_t { tensor, row, column, row_block, column_block, square_block };

struct QuantizeCase {
  Dims shape = {};
  Extent scaling = Extent::row_block;
  DType in = DType::bf16, out = DType::e4m3, scale = DType::f32;
  bool power_of_two = false;
  float floor = OutputScale{}.floor;
  Storage in_storage = {}, out_storage = {}, scale_storage = {};
  Options options = {};
  /// The input at a row, counted through all matrices, and a column. Without it, values are random and their
  /// size differs widely from one row, column and block to the next.
  std::function<double(std::int64_t, std::int64_t)> value = {};
};

class QuantizeTrial {
 public:
  explicit QuantizeTrial(const QuantizeCase& its_case);

  [[nodiscard]] Quantize operation() const;
  [[nodiscard]] Options options() const;

  [[nodiscard]] const Tensor& out() const { return out_; }
  void run(const Launch& launch = {}) const { quantize(operation(), launch, options()); }

  /// Draws another input, and poisons the outputs.
  void refill();
  /// Whether the outputs hold exactly what they should, and nothing around them has changed.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  /// The index of the scale of an element, both in row-major order.
  [[nodiscard]] std::int64_t scale_of(std::int64_t element) const;
  [[nodiscard]] std::vector<double> expected_scales() const;

  QuantizeCase case_;
  std::int64_t rows_, columns_;
  Tensor in_, out_, scale_;
  std::vector<double> values_;
  unsigned seed_ = 0;
};

/// Calls quantize() and checks it.
::testing::AssertionResult quantizes_exactly(const QuantizeCase& its_case);

}  // namespace jitgemm::testing
