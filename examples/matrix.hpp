// Matrices on the host, with which the examples make their inputs and check their results.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <vector>

#include <jitgemm/jitgemm.hpp>

#include "device.hpp"

namespace example {

/// Row-major.
struct Matrix {
  int rows = 0, columns = 0;
  std::vector<float> values = std::vector<float>(static_cast<std::size_t>(rows) * columns);

  float& operator()(int row, int column) { return values[row * columns + column]; }
  float operator()(int row, int column) const { return values[row * columns + column]; }
};

/// Multiples of `unit`, a power of two. Sums of their products are exact in fp32, in any order.
inline Matrix small_numbers(int rows, int columns, float unit = 1) {
  Matrix matrix{rows, columns};
  std::mt19937 random(matrix.values.size());
  for (float& value : matrix.values)
    value = unit * static_cast<float>(std::uniform_int_distribution(-4, 4)(random));
  return matrix;
}

/// An element of x @ w^T.
inline double dot(const Matrix& x, int x_row, const Matrix& w, int w_row) {
  double sum = 0;
  for (int k = 0; k < x.columns; ++k) sum += static_cast<double>(x(x_row, k)) * w(w_row, k);
  return sum;
}

/// A bf16 is the upper half of a float.
inline constexpr unsigned kBf16Shift = 16;

inline jitgemm::Input upload_bf16(const Matrix& matrix) {
  std::vector<std::uint16_t> halves;
  halves.reserve(matrix.values.size());
  for (const float value : matrix.values) halves.push_back(std::bit_cast<std::uint32_t>(value) >> kBf16Shift);
  return {upload(halves), jitgemm::DType::bf16, {matrix.rows, matrix.columns}};
}

/// Every bit is set, so an element that is never written is a NaN.
inline jitgemm::Output allocate(jitgemm::DType dtype, int rows, int columns) {
  const std::vector bytes(jitgemm::size_of(dtype) * rows * columns, ~std::byte{});
  return {upload(bytes), dtype, {rows, columns}};
}

/// Of bf16 or f32.
inline Matrix download(const jitgemm::Output& tensor) {
  Matrix matrix{static_cast<int>(tensor.shape[0]), static_cast<int>(tensor.shape[1])};
  const std::size_t count = matrix.values.size();
  if (tensor.dtype == jitgemm::DType::f32) {
    matrix.values = download<float>(tensor.data, count);
  } else {
    for (std::size_t index = 0; const std::uint32_t half : download<std::uint16_t>(tensor.data, count))
      matrix.values[index++] = std::bit_cast<float>(half << kBf16Shift);
  }
  return matrix;
}

struct Tolerance {
  double relative = 0, absolute = 0;
};

/// Compares each element with wanted(row, column), and prints the outcome.
template <class Function>
bool check(const char* what, const jitgemm::Output& tensor, Function wanted, Tolerance tolerance = {}) {
  const Matrix found = download(tensor);
  std::size_t right = 0;
  for (int row = 0; row < found.rows; ++row) {
    for (int column = 0; column < found.columns; ++column) {
      const double value = wanted(row, column);
      const double bound = tolerance.relative * std::abs(value) + tolerance.absolute;
      if (std::abs(found(row, column) - value) <= bound) ++right;
    }
  }
  std::printf("%s: %zu of %zu elements differ from the CPU's\n", what, found.values.size() - right,
              found.values.size());
  return right == found.values.size();
}

/// The exit status of an example that returns whether its results are right.
inline int run(bool (*example)()) {
  try {
    use_first_gpu();
    return example() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace example
