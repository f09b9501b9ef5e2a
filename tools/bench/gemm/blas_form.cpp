#include "bench/gemm/blas_form.hpp"

#include <utility>

#include "base/math.hpp"
#include "bench/elements.hpp"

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

/// The factors of A, or with `of_b` of B. cuBLASLt takes no strides for them. Those of lines and segments
/// must be packed, with neighbouring lines adjacent. Those of squares must be contiguous along K, with a
/// pitch that is rounded up to 4. Segments also need a multiple of 4 lines.
std::optional<BlasScale> blas_scale(const Product& product, bool of_b) {
  constexpr std::int64_t kPitchMultiple = 4;
  const std::optional<std::size_t> index = product.find(of_b ? "b_scale" : "a_scale");
  if (!index || product.operands[*index].dtype != DType::f32) return std::nullopt;
  const Operand& scale = product.operands[*index];
  const std::int64_t lines = of_b ? product.n : product.m;
  const std::int64_t block = of_b ? product.b_block : product.a_block;
  const std::int64_t steps = block == 0 ? 1 : ceil_div(product.k, kScaleBlock);
  const auto has_strides = [&](std::int64_t across, std::int64_t along) {
    const std::int64_t line = (lines - 1) / std::max<std::int64_t>(block, 1);
    const auto offset = [&](std::int64_t at_line, std::int64_t at_step) {
      return offset_of(scale, of_b ? Place{0, at_step, at_line} : Place{0, at_line, at_step});
    };
    return offset(line, 0) == line * across && offset(0, steps - 1) == (steps - 1) * along;
  };
  if (block == 0 && has_strides(1, 0)) return BlasScale{*index, BlasScale::Cover::line};
  if (block == 1 && lines % kPitchMultiple == 0 && has_strides(1, lines))
    return BlasScale{*index, BlasScale::Cover::segment};
  if (block == kScaleBlock && has_strides(round_up(steps, kPitchMultiple), 1))
    return BlasScale{*index, BlasScale::Cover::square};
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
  if (product.find("a_scale") || product.find("b_scale")) {
    const auto first = blas_scale(product, flip);
    const auto second = blas_scale(product, !flip);
    if (!first || !second || product.batch > 1 || !is_fp8(product.operands[Product::kA].dtype))
      return std::nullopt;
    if ((first->cover == BlasScale::Cover::line) != (second->cover == BlasScale::Cover::line))
      return std::nullopt;
    form.scales = {{*first, *second}};
  }
  return form;
}

}  // namespace

std::optional<BlasForm> blas_form(const Product& product) {
  if (product.k == 0) return std::nullopt;
  const std::optional<BlasForm> flipped = blas_form(product, true);
  return flipped ? flipped : blas_form(product, false);
}

}  // namespace jitgemm::bench
