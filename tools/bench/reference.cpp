#include "bench/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include <fmt/core.h>

#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

constexpr int kEdgeSamples = 16;  // On each of the four edges.
constexpr int kInnerSamples = 184;
constexpr double kUlp = 0x1p-23;  // Of fp32, relative to the value.

struct Place {
  std::int64_t matrix, row, column;
};

/// A value, and how far from it fp32 arithmetic may land.
struct Estimate {
  double value, error;
};

/// In elements. An axis of size 1 is broadcast.
std::int64_t offset_of(const Operand& operand, Place place) {
  const std::size_t axes = operand.shape.size();
  std::int64_t offset = 0;
  if (operand.shape[axes - 1] > 1) offset += place.column * operand.strides[axes - 1];
  if (operand.shape[axes - 2] > 1) offset += place.row * operand.strides[axes - 2];
  for (std::size_t axis = axes - 2; axis-- > 0;) {
    offset += place.matrix % operand.shape[axis] * operand.strides[axis];
    place.matrix /= operand.shape[axis];
  }
  return offset;
}

std::vector<Place> places_to_sample(const Product& product) {
  std::mt19937_64 random(static_cast<std::uint64_t>(product.m * product.n));
  const auto below = [&](std::int64_t size) {
    return std::uniform_int_distribution<std::int64_t>(0, size - 1)(random);
  };
  const auto anywhere = [&] { return Place{below(product.batch), below(product.m), below(product.n)}; };
  std::vector<Place> places;
  for (const std::int64_t end : {0, 1}) {
    const std::int64_t row = end * (product.m - 1);
    const std::int64_t column = end * (product.n - 1);
    for (const std::int64_t matrix : {std::int64_t{0}, product.batch - 1}) {
      places.push_back({matrix, row, 0});
      places.push_back({matrix, row, product.n - 1});
    }
    for (int sample = 0; sample < kEdgeSamples; ++sample) {
      places.emplace_back(anywhere()).row = row;
      places.emplace_back(anywhere()).column = column;
    }
  }
  std::generate_n(std::back_inserter(places), kInnerSamples, anywhere);
  return places;
}

/// The error of one term, relative to it, if its factors are cut to fewer bits.
double term_error(Math math) {
  if (math == Math::tf32) return 0x1p-9;
  return math == Math::tf32x3 ? 0x1p-18 : 0;
}

Estimate dot_product(const Product& product, std::span<const Contents> contents, Place place) {
  const Operand& a = product.operands[Product::kA];
  const Operand& b = product.operands[Product::kB];
  const std::int64_t a_start = offset_of(a, {place.matrix, place.row, 0});
  const std::int64_t b_start = offset_of(b, {place.matrix, 0, place.column});
  const std::int64_t a_step = a.strides[a.strides.size() - 1];
  const std::int64_t b_step = b.strides[b.strides.size() - 2];
  double sum = 0;
  double magnitudes = 0;
  double squares = 0;
  for (std::int64_t k = 0; k < product.k; ++k) {
    const double term =
        contents[Product::kA][a_start + k * a_step] * contents[Product::kB][b_start + k * b_step];
    sum += term;
    magnitudes += std::abs(term);
    squares += term * term;
  }
  if (is_integer(a.dtype)) return {sum, 0};
  // The worst case, K ulps of the magnitudes, would hide a missing block of K. With terms of random sign the
  // partial sums grow as sqrt(K), and so does this bound, which holds for adders that truncate, as tensor
  // cores do.
  const double adding = 2 * kUlp * (std::sqrt(static_cast<double>(product.k)) + 4) * magnitudes;
  const double cutting = term_error(product.math) * std::min(magnitudes, 8 * std::sqrt(squares));
  return {sum, adding + cutting};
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

Estimate element(const Product& product, std::span<const Contents> contents, Place place) {
  const auto value_or = [&](const char* name, double absent) {
    const auto index = product.find(name);
    return index ? contents[*index][offset_of(product.operands[*index], place)] : absent;
  };
  const Estimate dot = dot_product(product, contents, place);
  const DType output = product.operands[Product::kOut].dtype;
  if (is_integer(output)) return dot;

  const double scale = value_or("a_scale", 1) * value_or("b_scale", 1);
  const double c = value_or("c", 0);
  const double bias = value_or("bias", 0);
  const double x = scale * dot.value + c + bias;
  double error =
      std::abs(scale) * dot.error + 4 * kUlp * (std::abs(scale * dot.value) + std::abs(c) + std::abs(bias));
  if (product.activation != Activation::none) {
    constexpr double kSteepestSlope = 1.13;  // GELU's.
    error = kSteepestSlope * error + 16 * kUlp * std::abs(x);
  }
  const double value = activate(product.activation, x);
  return {value, error + rounding_error(output, std::abs(value) + error)};
}

}  // namespace

Reference::Reference(const Product& product, const Rotation& rotation)
    : output_(product.operands[Product::kOut]), pointers_(rotation.sets.front()) {
  for (const Place& place : places_to_sample(product)) {
    const Estimate estimate = element(product, rotation.contents, place);
    samples_.push_back({place.matrix, place.row, place.column, estimate.value, estimate.error});
  }
}

Deviation Reference::check(const Gpu& gpu, const Call& call) const {
  constexpr unsigned char kNanByte = 0xFF;
  const auto output = reinterpret_cast<CUdeviceptr>(pointers_[Product::kOut]);
  JITGEMM_CUDA(gpu.driver(), cuMemsetD8Async, output, kNanByte, output_.bytes, gpu.stream());
  call(pointers_);
  gpu.synchronize();

  const std::size_t size = size_of(output_.dtype);
  Deviation worst;
  for (const Sample& sample : samples_) {
    const auto offset =
        static_cast<std::size_t>(offset_of(output_, {sample.matrix, sample.row, sample.column}));
    std::uint32_t bits = 0;
    JITGEMM_CUDA(gpu.driver(), cuMemcpyDtoH, &bits, output + offset * size, size);
    const double found = decode(output_.dtype, bits);
    const bool overflowed = std::isinf(found) && std::signbit(found) == std::signbit(sample.value) &&
                            std::abs(sample.value) + sample.bound > largest_finite(output_.dtype);
    if (found == sample.value || overflowed) continue;
    const double ratio = std::isnan(found) ? std::numeric_limits<double>::infinity()
                                           : std::abs(found - sample.value) / sample.bound;
    if (ratio <= worst.ratio) continue;
    worst = {ratio,
             fmt::format("row {}, column {} of matrix {} is {:.7g}, but should be within {:.2g} of {:.7g}",
                         sample.row, sample.column, sample.matrix, found, sample.bound, sample.value)};
  }
  return worst;
}

}  // namespace jitgemm::bench
