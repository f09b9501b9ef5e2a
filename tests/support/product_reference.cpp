// The fp64 reference of a ProductTrial. It carries a range for each value: what fp32 arithmetic may make of
// it. Rounding keeps numbers in order, so a stored value must lie between the rounded ends of its range.
#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <fmt/format.h>

#include "support/error_bounds.hpp"
#include "support/product_operands.hpp"

namespace jitgemm::testing {
namespace {

using Fate = RowSource::Fate;
using Results = CustomCase::Results;

struct Range {
  double low = 0, high = 0;

  [[nodiscard]] double nearest_to(double value) const { return std::min(std::max(value, low), high); }
  [[nodiscard]] double largest_magnitude() const { return std::max(-low, high); }
  [[nodiscard]] double least_magnitude() const { return std::max({low, -high, 0.0}); }
  [[nodiscard]] bool holds(double value) const { return low <= value && value <= high; }
  [[nodiscard]] Range widened(double error) const { return {low - error, high + error}; }
  [[nodiscard]] Range rounded(DType dtype) const {
    return {round_to(dtype, static_cast<float>(low)), round_to(dtype, static_cast<float>(high))};
  }
};

/// An output as it is after the call.
struct Written {
  std::string name;
  const KnownTensor* operand;
  std::vector<double> values = *operand ? operand->tensor->read() : std::vector<double>{};
  DType dtype = operand->view().dtype;
};

class Judge {
 public:
  explicit Judge(const ProductOperands& operands)
      : operands_(operands), spec_(operands.spec), scales_{"out_scale", &operands.out_scale} {
    results_.push_back({"out", &operands.out});
    for (std::size_t i = 0; spec_.custom && i < operands.custom_outputs.size(); ++i)
      results_.push_back({spec_.custom->outputs[i].name, &operands.custom_outputs[i]});
    for (const KnownBranch& branch : operands.branches)
      products_.push_back({products_.empty() ? "gate.out" : "up.out", &branch.out});
  }

  std::string first_difference() {
    for (const RowSource& source : row_sources(spec_)) {
      source_ = source;
      source.fate == Fate::computed ? judge_computed_row() : judge_idle_row();
      if (!difference_.empty()) return difference_;
    }
    for (const std::vector<Written>& outputs : {results_, products_, {scales_}}) {
      for (const Written& output : outputs) {
        if (*output.operand && !output.operand->tensor->guards_are_intact())
          return "memory around " + output.name + " was written";
      }
    }
    return {};
  }

 private:
  [[nodiscard]] double at(const KnownTensor& operand, std::int64_t column, double if_absent = 0) const {
    return operand.at(source_.matrix, source_.row, column, if_absent);
  }

  double expect(const Written& output, std::int64_t column, Range range) {
    const double actual = output.values[output.operand->index(source_.matrix, source_.row, column)];
    if (!range.holds(actual) && difference_.empty()) {
      difference_ = fmt::format("{} at matrix {}, row {}, column {} is {}, not {} to {}", output.name,
                                source_.matrix, source_.row, column, actual, range.low, range.high);
    }
    return actual;
  }

  /// One matrix of B as [K, N], times its scales.
  const std::vector<double>& dequantized(const KnownBranch& branch) {
    std::vector<double>& b = weights_[{&branch, source_.matrix}];
    for (auto i = std::ssize(b); i < spec_.k * spec_.n; ++i) {
      const std::int64_t step = i / spec_.n;
      const std::int64_t column = branch.column_of(i % spec_.n);
      b.push_back(branch.b.at(source_.matrix, step, column) *
                  branch.b_scale.at(source_.matrix, step, column, 1));
    }
    return b;
  }

  std::vector<Range> product(const KnownBranch& branch) {
    const std::vector<double>& b = dequantized(branch);
    std::vector<double> sums(spec_.n);
    std::vector<double> magnitudes(spec_.n);
    for (std::int64_t step = source_.first_step; step < source_.end_step; ++step) {
      const double a = branch.alpha * at(operands_.a, step) * at(operands_.a_scale, step, 1);
      for (std::int64_t column = 0; column < spec_.n; ++column) {
        const double term = a * b[step * spec_.n + column];
        sums[column] += term;
        magnitudes[column] += std::abs(term);
      }
    }
    const double sum_error = is_fp8(spec_.dtype) ? kFp8SumError : f32_sum_error(spec_.k);
    std::vector<Range> ranges;
    for (std::int64_t column = 0; column < spec_.n; ++column) {
      const double added = branch.beta * at(branch.c, branch.column_of(column));
      const double bias = at(branch.bias, branch.column_of(column));
      const double value = sums[column] + added + bias;
      const double error = magnitudes[column] * sum_error +
                           kStepError * (std::abs(sums[column]) + std::abs(added) + std::abs(bias));
      ranges.push_back(Range{value, value}.widened(operands_.data == Data::integers ? 0 : error));
    }
    return ranges;
  }

  [[nodiscard]] Results evaluate(double acc, double up) {
    if (spec_.custom) {
      element_.acc = spec_.dual ? acc : activate(spec_.activation, acc);
      element_.up = up;
      return spec_.custom->reference(element_);
    }
    if (!spec_.dual) return {activate(spec_.activation, acc)};
    if (!spec_.dual->clamp) return {activate(spec_.activation, acc) * up};
    const auto [limit, alpha, beta] = *spec_.dual->clamp;
    const double gate = std::min<double>(acc, limit);
    return {gate / (1 + std::exp(-alpha * gate)) * (std::clamp<double>(up, -limit, limit) + beta)};
  }

  [[nodiscard]] double function_error(Range acc, Range up, Range result) const {
    const double x = acc.largest_magnitude();
    const double y = up.largest_magnitude();
    if (spec_.custom) return kFunctionError * ((1 + x) * (1 + y) + result.largest_magnitude());
    if (spec_.activation <= Activation::relu6) return 0;
    return kFunctionError * x *
           (!spec_.dual         ? 1
            : spec_.dual->clamp ? y + std::abs(spec_.dual->clamp->beta)
                                : y);
  }

  /// Where the function of `acc` is least. A custom one may turn at 0, and nowhere else.
  [[nodiscard]] double turning_point() const {
    switch (spec_.activation) {
      case Activation::gelu: return -0.7517915;
      case Activation::gelu_tanh: return -0.7524614;
      case Activation::silu:
        return -1.2784645 / (spec_.dual && spec_.dual->clamp ? spec_.dual->clamp->alpha : 1);
      default: return 0;
    }
  }

  /// Appends one column to the ranges of each result, whose extremes lie at ends or at turning points.
  void combine(std::int64_t column, Range acc, Range up, std::vector<std::vector<Range>>& ranges) {
    if (spec_.custom) {
      element_ = {0, 0, static_cast<double>(source_.row), static_cast<double>(column),
                  static_cast<double>(source_.matrix)};
      for (const KnownTensor& input : operands_.custom_inputs) element_.inputs.push_back(at(input, column));
      for (const CustomCase::Factor& scalar : spec_.custom->scalars) element_.scalars.push_back(scalar.value);
    }
    Results low = evaluate(acc.low, up.low);
    Results high = low;
    for (const double x : {acc.low, acc.nearest_to(turning_point()), acc.high}) {
      for (const double y : {up.low, up.nearest_to(0), up.high}) {
        const Results results = evaluate(x, y);
        for (std::size_t i = 0; i < ranges.size(); ++i) {
          low.at(i) = std::min(low.at(i), results.at(i));
          high.at(i) = std::max(high.at(i), results.at(i));
        }
      }
    }
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const Range result{low.at(i), high.at(i)};
      ranges[i].push_back(result.widened(function_error(acc, up, result)));
    }
  }

  [[nodiscard]] double scale_for(double largest) const {
    const OutputScaling scaling = spec_.out_scale.value_or(OutputScaling{});
    const auto end_of_range = static_cast<float>(round_to(spec_.out, INFINITY));
    const float scale = std::max(static_cast<float>(largest), scaling.floor) / end_of_range;
    const bool rounds = scaling.power_of_two || scaling.dtype == DType::e8m0;
    return rounds ? std::exp2(std::ceil(std::log2(static_cast<double>(scale)))) : scale;
  }

  /// Judges each block's scale, and divides the block by the one that the kernel chose.
  void quantize(std::vector<Range>& ranges) {
    for (std::int64_t first = 0; first < spec_.n; first += kScaleBlock) {
      const std::span block(&ranges[first], std::min<std::int64_t>(kScaleBlock, spec_.n - first));
      Range largest;
      for (const Range& range : block) {
        largest = {std::max(largest.low, range.least_magnitude()),
                   std::max(largest.high, range.largest_magnitude())};
      }
      const float inverse =
          1 / static_cast<float>(expect(scales_, first, {scale_for(largest.low), scale_for(largest.high)}));
      for (Range& range : block)
        range = {static_cast<float>(range.low) * inverse, static_cast<float>(range.high) * inverse};
    }
  }

  void judge_computed_row() {
    std::array<std::vector<Range>, 2> products{{{}, std::vector<Range>(spec_.n)}};
    for (std::size_t i = 0; i < products_.size(); ++i) {
      const KnownBranch& branch = operands_.branches[i];
      const DType dtype = branch.out ? products_[i].dtype : is_fp8(spec_.out) ? DType::bf16 : spec_.out;
      products.at(i) = product(branch);
      for (std::int64_t column = 0; column < spec_.n; ++column) {
        Range& range = products.at(i)[column];
        if (branch.out) expect(products_[i], branch.column_of(column), range.rounded(dtype));
        if (spec_.dual && spec_.dual->round_products) range = range.rounded(dtype);
      }
    }
    std::vector<std::vector<Range>> ranges(results_.size());
    for (std::int64_t column = 0; column < spec_.n; ++column)
      combine(column, products[0][column], products[1][column], ranges);
    if (spec_.out_scale) quantize(ranges[0]);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      for (std::int64_t column = 0; column < spec_.n; ++column)
        expect(results_[i], column, ranges[i][column].rounded(results_[i].dtype));
    }
  }

  void judge_idle_row() {
    const auto expect_row = [&](const Written& output, double if_zeroed) {
      for (std::int64_t column = 0; column < spec_.n; ++column) {
        const double value = source_.fate == Fate::zeroed ? if_zeroed : at(*output.operand, column);
        expect(output, column, {value, value});
      }
    };
    for (const Written& result : results_) expect_row(result, 0);
    if (spec_.out_scale) expect_row(scales_, scale_for(0));
  }

  const ProductOperands& operands_;
  const ProductCase& spec_;
  std::vector<Written> results_, products_;
  Written scales_;
  std::map<std::pair<const KnownBranch*, std::int64_t>, std::vector<double>> weights_;
  RowSource source_;
  CustomCase::Element element_;
  std::string difference_;
};

}  // namespace

std::string first_difference(const ProductOperands& operands) { return Judge(operands).first_difference(); }

}  // namespace jitgemm::testing
