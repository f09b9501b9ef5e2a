#include "bench/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <fmt/core.h>

#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

constexpr int kEdgeSamples = 16;  // On each of the four edges.
constexpr int kInnerSamples = 184;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double read(const Gpu& gpu, const Reference& reference, const Element& element) {
  const Operand& operand = reference.operands[element.operand];
  const std::size_t size = size_of(operand.dtype);
  const auto start = reinterpret_cast<CUdeviceptr>(reference.pointers[element.operand]);
  std::uint32_t bits = 0;
  JITGEMM_CUDA(gpu.driver(), cuMemcpyDtoH, &bits,
               start + static_cast<std::size_t>(offset_of(operand, element.place)) * size, size);
  return decode(operand.dtype, bits);
}

/// How far from the estimate's value an element that stands for `scale` times itself may be.
double bound_of(Estimate estimate, DType dtype, double scale) {
  if (estimate.error == 0 || std::isinf(estimate.error)) return estimate.error;
  return estimate.error + scale * rounding_error(dtype, (std::abs(estimate.value) + estimate.error) / scale);
}

/// The error as a multiple of the bound.
double ratio_of(double found, double wanted, double bound, DType dtype) {
  if (std::isnan(found) || std::isnan(bound)) return kInfinity;
  if (std::isinf(bound)) return std::isinf(found) ? kInfinity : 0;
  const bool signs_agree = std::signbit(found) == std::signbit(wanted);
  if (bound == 0) return found == wanted && signs_agree ? 0 : kInfinity;
  const bool overflowed =
      std::isinf(found) && signs_agree && std::abs(wanted) + bound > largest_finite(dtype);
  return overflowed ? 0 : std::abs(found - wanted) / bound;
}

}  // namespace

std::int64_t offset_of(const Operand& operand, Place place) {
  std::int64_t offset = 0;
  for (std::size_t depth = 0; depth < operand.shape.size(); ++depth) {
    const std::size_t axis = operand.shape.size() - 1 - depth;
    if (operand.shape[axis] <= 1) continue;
    if (depth < 2) {
      offset += (depth == 0 ? place.column : place.row) * operand.strides[axis];
    } else {
      offset += place.matrix % operand.shape[axis] * operand.strides[axis];
      place.matrix /= operand.shape[axis];
    }
  }
  return offset;
}

std::vector<Place> places_to_sample(Place end) {
  std::mt19937_64 random(static_cast<std::uint64_t>(end.row * end.column));
  const auto below = [&](std::int64_t size) {
    return std::uniform_int_distribution<std::int64_t>(0, size - 1)(random);
  };
  const auto anywhere = [&] { return Place{below(end.matrix), below(end.row), below(end.column)}; };
  std::vector<Place> places;
  for (const std::int64_t side : {0, 1}) {
    const std::int64_t row = side * (end.row - 1);
    const std::int64_t column = side * (end.column - 1);
    for (const std::int64_t matrix : {std::int64_t{0}, end.matrix - 1}) {
      places.push_back({matrix, row, 0});
      places.push_back({matrix, row, end.column - 1});
    }
    for (int sample = 0; sample < kEdgeSamples; ++sample) {
      places.emplace_back(anywhere()).row = row;
      places.emplace_back(anywhere()).column = column;
    }
  }
  std::generate_n(std::back_inserter(places), kInnerSamples, anywhere);
  return places;
}

Deviation Reference::check(const Gpu& gpu, const Call& call) const {
  constexpr unsigned char kNanByte = 0xFF;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (!operands[index].is_output) continue;
    JITGEMM_CUDA(gpu.driver(), cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(pointers[index]), kNanByte,
                 operands[index].bytes, gpu.stream());
  }
  call(pointers);
  gpu.synchronize();

  Deviation worst;
  for (const Sample& sample : samples) {
    const auto [index, place] = sample.element;
    const Operand& operand = operands[index];
    const double scale = sample.scale ? read(gpu, *this, *sample.scale) : 1;
    const double found = scale * read(gpu, *this, sample.element);
    const double bound = bound_of(sample.estimate, operand.dtype, scale);
    const double ratio = ratio_of(found, sample.estimate.value, bound, operand.dtype);
    if (ratio <= worst.ratio) continue;
    worst = {ratio,
             fmt::format(
                 "row {}, column {} of matrix {} of {} is {:.9g}, but should be within {:.2g} of {:.9g}",
                 place.row, place.column, place.matrix, operand.name, found, bound, sample.estimate.value)};
  }
  return worst;
}

}  // namespace jitgemm::bench
