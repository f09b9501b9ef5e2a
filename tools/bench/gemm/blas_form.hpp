// A product in the terms of BLAS, where every matrix is column-major.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "bench/gemm/product.hpp"

namespace jitgemm::bench {

/// Matrices as they are stored. Strides are in elements.
struct BlasMatrix {
  std::size_t operand = 0;  ///< Its place in Product::operands.
  std::int64_t rows = 0, columns = 0;
  std::int64_t leading = 0;
  std::int64_t batch_stride = 0;
  bool transposed = false;  ///< Whether the product takes its transpose.
};

/// The f32 factors of an fp8 matrix.
struct BlasScale {
  /// What one factor covers: all of K in one line, 128 of K in one line, or 128 of K in 128 lines.
  enum class Cover : std::uint8_t { line, segment, square };

  std::size_t operand = 0;
  Cover cover = Cover::line;
};

/// d = op(a) op(b) + c + bias, where the bias has one value for each row of d.
struct BlasForm {
  BlasMatrix a, b, d;
  std::optional<BlasMatrix> c;
  std::optional<std::size_t> bias;
  /// Those of a and of b.
  std::optional<std::array<BlasScale, 2>> scales = {};
};

/// A row-major output is computed as its transpose, with A and B exchanged. Returns nothing for strides and
/// scales that cuBLASLt cannot express.
[[nodiscard]] std::optional<BlasForm> blas_form(const Product& product);

}  // namespace jitgemm::bench
