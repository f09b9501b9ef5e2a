#include "operations/quantize_case.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/math.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::int64_t kBlock = 128;
constexpr std::int64_t kAll = std::int64_t{1} << 40;

/// The rows and columns that one scale covers.
std::pair<std::int64_t, std::int64_t> extent_of(Extent scaling) {
  switch (scaling) {
    case Extent::row: return {1, kAll};
    case Extent::column: return {kAll, 1};
    case Extent::row_block: return {1, kBlock};
    case Extent::column_block: return {kBlock, 1};
    case Extent::square_block: return {kBlock, kBlock};
    default: return {kAll, kAll};
  }
}

Dims scale_shape(const QuantizeCase& its_case) {
  if (its_case.scaling == Extent::tensor) return {1, 1};
  const auto [rows, columns] = extent_of(its_case.scaling);
  Dims shape = its_case.shape;
  shape[shape.size() - 2] = ceil_div(shape[shape.size() - 2], rows);
  shape[shape.size() - 1] = ceil_div(shape[shape.size() - 1], columns);
  return shape;
}

float largest_of(DType dtype) {
  return dtype == DType::e4m3 ? 448.0F : dtype == DType::e5m2 ? 57344.0F : 127.0F;
}

float power_of_two_from(float scale) {
  if (std::isnan(scale)) return scale;
  float power = 0x1p-126F;
  while (power < scale && power < 0x1p127F) power *= 2;
  return power;
}

double stored(DType dtype, float scaled) {
  if (dtype != DType::i8) return round_to(dtype, scaled);
  return std::isnan(scaled) ? 0 : round_to(dtype, std::clamp(scaled, -128.0F, 127.0F));
}

/// Tells the two zeros apart, but no NaN from another.
::testing::AssertionResult are_identical(const char* name, const std::vector<double>& found,
                                         const std::vector<double>& expected) {
  const auto is_same = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  const auto [wrong, right] = std::ranges::mismatch(found, expected, is_same);
  if (wrong == found.end()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << name << "[" << wrong - found.begin() << "] is " << *wrong << ", not " << *right;
}

}  // namespace

QuantizeTrial::QuantizeTrial(const QuantizeCase& its_case)
    : case_(its_case),
      rows_(its_case.shape[its_case.shape.size() - 2]),
      columns_(its_case.shape[its_case.shape.size() - 1]),
      in_(its_case.in, its_case.shape, its_case.in_storage),
      out_(its_case.out, its_case.shape, its_case.out_storage),
      scale_(its_case.scale, scale_shape(its_case), its_case.scale_storage) {
  refill();
}

Quantize QuantizeTrial::operation() const {
  const auto [rows, columns] = extent_of(case_.scaling);
  const Dims block = rows == kAll || columns == kAll ? Dims{} : Dims{rows, columns};
  return {in_.view(), out_.view(), {scale_.view(), block, case_.power_of_two, case_.floor}};
}

Options QuantizeTrial::options() const {
  Options options = case_.options;
  if (options.runtime == nullptr) options.runtime = &shared_runtime();
  return options;
}

void QuantizeTrial::refill() {
  std::mt19937 random(++seed_);
  std::normal_distribution<double> normal;
  std::int64_t next = 0;
  values_ = in_.fill([&] {
    const std::int64_t row = next / columns_, column = next % columns_;
    ++next;
    if (case_.value) return case_.value(row, column);
    const auto exponent = row % 5 + column % 3 + (row / kBlock * 3 + column / kBlock * 5 + seed_) % 11;
    return std::ldexp(normal(random), static_cast<int>(exponent) - 10);
  });
  out_.poison();
  scale_.poison();
}

std::int64_t QuantizeTrial::scale_of(std::int64_t element) const {
  if (case_.scaling == Extent::tensor) return 0;
  const auto [rows, columns] = extent_of(case_.scaling);
  const std::int64_t matrix = element / columns_ / rows_, row = element / columns_ % rows_;
  return (matrix * ceil_div(rows_, rows) + row / rows) * ceil_div(columns_, columns) +
         element % columns_ / columns;
}

std::vector<double> QuantizeTrial::expected_scales() const {
  std::vector<double> scales(scale_.count(), case_.floor);
  for (std::int64_t i = 0; i < in_.count(); ++i) {
    double& largest = scales[scale_of(i)];
    if (std::isnan(values_[i]) || std::abs(values_[i]) > largest) largest = std::abs(values_[i]);
  }
  for (double& scale : scales) {
    const float exact = static_cast<float>(scale) / largest_of(case_.out);
    scale = case_.power_of_two || case_.scale == DType::e8m0 ? power_of_two_from(exact) : exact;
  }
  return scales;
}

::testing::AssertionResult QuantizeTrial::verify() const {
  const std::vector<double> scales = expected_scales();
  std::vector<double> expected(values_.size());
  for (std::int64_t i = 0; i < in_.count(); ++i) {
    const float inverse = 1 / static_cast<float>(scales[scale_of(i)]);
    expected[i] = stored(case_.out, static_cast<float>(values_[i]) * inverse);
  }
  ::testing::AssertionResult result = are_identical("scale", scale_.read(), scales);
  if (result) result = are_identical("out", out_.read(), expected);
  if (result && !(out_.guards_are_intact() && scale_.guards_are_intact()))
    result = ::testing::AssertionFailure() << "bytes outside the outputs were written";
  return result << " in " << problem(operation(), options()).to_json();
}

::testing::AssertionResult quantizes_exactly(const QuantizeCase& its_case) {
  const QuantizeTrial trial(its_case);
  quantize(trial.operation(), {}, trial.options());
  return trial.verify();
}

}  // namespace jitgemm::testing
