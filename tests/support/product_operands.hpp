// What a ProductTrial holds: its operands, on the device and on the host.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/product_case.hpp"

namespace jitgemm::testing {

/// A tensor of up to three axes, and the values that it started with. An absent one has neither.
struct KnownTensor {
  std::shared_ptr<Tensor> tensor;
  std::vector<double> values;
  std::int64_t matrices = 1, rows = 1, columns = 1;
  /// What one value covers, if it is a block's scale.
  std::int64_t block_rows = 1, block_columns = 1;

  explicit operator bool() const { return tensor != nullptr; }
  [[nodiscard]] Output view() const { return tensor ? tensor->view() : Output{}; }

  /// Axes of size 1 are broadcast.
  [[nodiscard]] std::int64_t index(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return ((matrices == 1 ? 0 : matrix) * rows + (rows == 1 ? 0 : row / block_rows)) * columns +
           (columns == 1 ? 0 : column / block_columns);
  }
  [[nodiscard]] double at(std::int64_t matrix, std::int64_t row, std::int64_t column,
                          double if_absent = 0) const {
    return tensor ? values[index(matrix, row, column)] : if_absent;
  }
};

struct KnownBranch {
  KnownTensor b, b_scale, c, bias, out;
  float alpha = 1, beta = 1;
  std::int64_t first_column = 0, column_step = 1;

  /// Where its operands have a column of the output.
  [[nodiscard]] std::int64_t column_of(std::int64_t column) const {
    return first_column + column * column_step;
  }
};

/// What one row of the output is made from.
struct RowSource {
  enum class Fate : std::uint8_t { computed, zeroed, untouched };
  Fate fate = Fate::computed;
  /// The group, or the matrix of the batch.
  std::int64_t matrix = 0;
  std::int64_t row = 0;
  std::int64_t first_step = 0, end_step = 0;
};

/// One for each row of each matrix of the output, in order.
std::vector<RowSource> row_sources(const ProductCase& spec);

struct ProductOperands {
  ProductCase spec;
  Data data = Data::integers;
  KnownTensor a, a_scale, out, out_scale, groups;
  std::vector<KnownBranch> branches;
  std::vector<KnownTensor> custom_inputs, custom_outputs;
  /// Absent where the scalar is on the host.
  std::vector<KnownTensor> custom_scalars;
};

/// The first way in which the outputs differ from the reference, or nothing.
std::string first_difference(const ProductOperands& operands);

}  // namespace jitgemm::testing
