#include "bench/blas_form.hpp"

#include <utility>

namespace jitgemm::bench {
namespace {

/// The one stride that steps through all the leading axes, if there is one.
std::optional<std::int64_t> batch_stride(const Operand& operand) {
  const std::size_t axes = operand.shape.size() - 2;
  if (axes == 0) return 0;
  for (std::size_t axis = 0; axis + 1 < axes; ++axis) {
    if (operand.strides[axis] != operand.strides[axis + 1] * operand.shape[axis + 1]) return std::nullopt;
  }
  return operand.strides[axes - 1];
}

/// An operand, or with `flip` its transpose.
std::optional<BlasMatrix> blas_matrix(const Product& product, std::size_t index, bool flip) {
  const Operand& operand = product.operands[index];
  const std::optional<std::int64_t> step = batch_stride(operand);
  if (!step) return std::nullopt;
  std::size_t down = operand.shape.size() - 2;
  std::size_t across = down + 1;
  if (flip) std::swap(down, across);
  for (const bool transposed : {false, true}) {
    if (operand.strides[down] == 1 && operand.strides[across] >= operand.shape[down]) {
      return BlasMatrix{index, operand.shape[down], operand.shape[across], operand.strides[across],
                        *step, transposed};
    }
    std::swap(down, across);
  }
  return std::nullopt;
}

std::optional<BlasForm> blas_form(const Product& product, bool flip) {
  const auto a = blas_matrix(product, flip ? Product::kB : Product::kA, flip);
  const auto b = blas_matrix(product, flip ? Product::kA : Product::kB, flip);
  const auto d = blas_matrix(product, Product::kOut, flip);
  if (!a || !b || !d || d->transposed) return std::nullopt;
  BlasForm form{*a, *b, *d, std::nullopt, product.find("bias")};
  if (const auto c = product.find("c")) {
    form.c = blas_matrix(product, *c, flip);
    if (!form.c || form.c->transposed) return std::nullopt;
  }
  if (form.bias) {
    const Dims& shape = product.operands[*form.bias].shape;
    if (shape[flip ? 1 : 0] != d->rows || shape[flip ? 0 : 1] != 1) return std::nullopt;
  }
  return form;
}

}  // namespace

std::optional<BlasForm> blas_form(const Product& product) {
  if (product.k == 0 || product.find("a_scale") || product.find("b_scale")) return std::nullopt;
  const std::optional<BlasForm> flipped = blas_form(product, true);
  return flipped ? flipped : blas_form(product, false);
}

}  // namespace jitgemm::bench
