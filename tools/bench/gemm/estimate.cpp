#include "bench/gemm/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <jitgemm/dual_gemm.hpp>

#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

/// The K of one fp8 instruction.
constexpr std::int64_t kStep = 32;
/// Errors of random sign never add up to this many standard deviations.
constexpr double kDeviations = 8;
constexpr double kSteepestSlope = 1.13;  // Of any activation; it is GELU's.

struct Terms {
  double sum = 0, magnitudes = 0, squares = 0;

  void add(const Terms& other, double scale) {
    sum += scale * other.sum;
    magnitudes += scale * other.magnitudes;
    squares += scale * scale * other.squares;
  }
};

/// What tensor cores lose of an fp8 sum. Each instruction cuts its terms and the running sum to 14 bits,
/// counted from the largest among them. The terms have random signs, and so have their losses. The running
/// sum keeps its sign for long, so its losses pile up.
class NarrowSum {
 public:
  void add(const Terms& step, double scale) {
    constexpr double kLastBit = 0x1p-13;
    const double before = std::abs(run_.sum);
    run_.add(step, scale);
    // The root covers each term, and the other sums that a split of K leads to.
    const double unit = kLastBit * (std::max(before, std::abs(run_.sum)) + std::sqrt(run_.squares));
    drift_ += 2 * unit;
    variance_ += kStep * unit * unit / 3;
  }

  /// Moves the running sum to fp32.
  void promote() { run_ = {}; }
  [[nodiscard]] double error() const { return drift_ + kDeviations * std::sqrt(variance_); }

 private:
  Terms run_;
  double drift_ = 0, variance_ = 0;
};

/// The error of one term, relative to it, if its factors are cut to fewer bits.
double term_error(Math math) {
  if (math == Math::tf32) return 0x1p-9;
  return math == Math::tf32x3 ? 0x1p-18 : 0;
}

double element_or(const Product& product, std::span<const Contents> contents,
                  std::optional<std::size_t> operand, Place place, double absent) {
  return operand ? contents[*operand][offset_of(product.operands[*operand], place)] : absent;
}

Estimate dot_product(const Product& product, std::span<const Contents> contents, Place place,
                     const std::string& prefix) {
  const std::size_t b_index = product.find(prefix + "b").value_or(Product::kB);
  const std::optional<std::size_t> a_scale = product.find("a_scale");
  const std::optional<std::size_t> b_scale = product.find(prefix + "b_scale");
  const Operand& a = product.operands[Product::kA];
  const Operand& b = product.operands[b_index];
  const std::int64_t a_start = offset_of(a, {place.matrix, place.row, 0});
  const std::int64_t b_start = offset_of(b, {place.matrix, 0, place.column});
  const std::int64_t a_step = offset_of(a, {0, 0, 1});
  const std::int64_t b_step = offset_of(b, {0, 1, 0});
  const std::int64_t scale_row = place.row / std::max<std::int64_t>(product.a_block, 1);
  const std::int64_t scale_column = place.column / std::max<std::int64_t>(product.b_block, 1);
  const Range depth = product.depth_of(place.matrix);

  Terms all;
  NarrowSum narrow;
  for (std::int64_t k = depth.first; k < depth.end();) {
    const std::int64_t block = k / kScaleBlock;
    const double scale = element_or(product, contents, a_scale, {place.matrix, scale_row, block}, 1) *
                         element_or(product, contents, b_scale, {place.matrix, block, scale_column}, 1);
    Terms step;
    for (const std::int64_t end = std::min((k / kStep + 1) * kStep, depth.end()); k < end; ++k) {
      const double term =
          contents[Product::kA][a_start + k * a_step] * contents[b_index][b_start + k * b_step];
      step.add({term, std::abs(term), term * term}, 1);
    }
    all.add(step, scale);
    narrow.add(step, scale);
    if (k % kScaleBlock == 0 && !product.fast_accumulation) narrow.promote();
  }
  if (is_integer(a.dtype) && product.a_block == 0 && product.b_block == 0) return {all.sum, 0};
  // The worst case, K ulps of the magnitudes, would hide a missing block of K. With terms of random sign the
  // partial sums grow as sqrt(K), and so does this bound, which holds for adders that truncate, as tensor
  // cores do.
  const double adding = 2 * kUlp * (std::sqrt(static_cast<double>(depth.size)) + 4) * all.magnitudes;
  const double cutting =
      term_error(product.math) * std::min(all.magnitudes, kDeviations * std::sqrt(all.squares));
  return {all.sum, adding + cutting + (is_fp8(a.dtype) ? narrow.error() : 0)};
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return std::max(x, 0.0);
    case Activation::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::silu: return x / (1 + std::exp(-x));
  }
  return x;
}

}  // namespace

Estimate linear_part(const Product& product, std::span<const Contents> contents, Place place,
                     const std::string& prefix) {
  const Estimate dot = dot_product(product, contents, place, prefix);
  if (product.operands[Product::kOut].dtype == DType::i32) return dot;
  const double c = element_or(product, contents, product.find(prefix + "c"), place, 0);
  const double bias = element_or(product, contents, product.find(prefix + "bias"), place, 0);
  return {dot.value + c + bias, dot.error + 4 * kUlp * (std::abs(dot.value) + std::abs(c) + std::abs(bias))};
}

Estimate activated(Activation activation, Estimate x) {
  if (activation == Activation::none) return x;
  return {activate(activation, x.value), kSteepestSlope * x.error + 16 * kUlp * std::abs(x.value)};
}

Estimate combined(const Product& product, Estimate gate, Estimate up) {
  Estimate left = activated(product.activation, gate);
  if (product.clamps) {
    const Clamp clamp;
    const double limit = clamp.limit;
    left.value = activate(Activation::silu, clamp.alpha * std::min(gate.value, limit)) / clamp.alpha;
    up = {std::clamp(up.value, -limit, limit) + clamp.beta, up.error + kUlp * limit};
  }
  const double value = left.value * up.value;
  return {value, left.error * (std::abs(up.value) + up.error) + std::abs(left.value) * up.error +
                     2 * kUlp * std::abs(value)};
}

Estimate rounded(DType dtype, Estimate x) {
  return {x.value, x.error + rounding_error(dtype, std::abs(x.value) + x.error)};
}

}  // namespace jitgemm::bench
