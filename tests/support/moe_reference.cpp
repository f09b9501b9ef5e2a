// The fp64 reference of a MoeTrial. It carries an interval for each value: what fp32 arithmetic may make of
// it. Rounding keeps numbers in order, so wherever the layer rounds, the reference rounds both ends.
#include <algorithm>
#include <cmath>
#include <span>

#include <jitgemm/scale.hpp>

#include "params/view.cuh"
#include "support/error_bounds.hpp"
#include "support/gemm_case.hpp"
#include "support/moe_case.hpp"

namespace jitgemm::testing {
namespace {

using Row = std::vector<Interval>;

double middle(Interval value) { return (value.low + value.high) / 2; }
double radius(Interval value) { return (value.high - value.low) / 2; }
double magnitude(Interval value) { return std::max(-value.low, value.high); }
Interval around(double center, double error) { return {center - error, center + error}; }

Interval times(Interval value, Interval factor) {
  const auto [low, high] = std::minmax(
      {value.low * factor.low, value.low * factor.high, value.high * factor.low, value.high * factor.high});
  return {low - std::abs(low) * kStepError, high + std::abs(high) * kStepError};
}

Interval times(Interval value, double factor) { return times(value, {factor, factor}); }

Interval rounded(Interval value, DType dtype) {
  return {round_to(dtype, value.low), round_to(dtype, value.high)};
}

/// The real numbers that the values stand for once they share one scale.
void quantize(std::span<Interval> values, DType dtype) {
  const double end_of_range = dtype == DType::i8 ? 127 : round_to(dtype, INFINITY);
  Interval largest{OutputScale{}.floor, OutputScale{}.floor};
  for (const Interval value : values)
    largest = {std::max({largest.low, value.low, -value.high}), std::max(largest.high, magnitude(value))};
  const Interval scale = times(largest, 1 / end_of_range);
  for (Interval& value : values) {
    const Interval scaled = times(value, {1 / scale.high, 1 / scale.low});
    value = times(rounded({std::max(scaled.low, -end_of_range), std::min(scaled.high, end_of_range)}, dtype),
                  scale);
  }
}

class Reference {
 public:
  Reference(const MoeCase& spec, const MoeValues& values)
      : spec_(spec), traits_(spec.traits), values_(values) {}

  [[nodiscard]] Row output(std::int64_t token) const {
    std::vector<Row> slots;
    for (std::int64_t slot = token * spec_.topk; slot < (token + 1) * spec_.topk; ++slot) {
      if (const int expert = spec_.expert_of(static_cast<int>(values_.ids[slot])); expert >= 0)
        slots.push_back(slot_output(token, expert, values_.weights[slot]));
    }
    // The first term goes to a zero, and the last rounding is the output's own.
    const double roundoff = unit_roundoff(traits_.combine == Combine::atomic ? spec_.dtype : DType::f32);
    const double growth =
        std::pow(1 + roundoff, std::max<std::ptrdiff_t>(std::ssize(slots) - 2, 0)) - 1 + kStepError;
    Row out;
    for (int column = 0; column < spec_.hidden; ++column) {
      double sum = 0;
      double error = 0;
      for (const Row& slot : slots) {
        const Interval term =
            traits_.combine == Combine::atomic_f32 ? slot[column] : rounded(slot[column], spec_.dtype);
        sum += middle(term);
        error += radius(term) + magnitude(term) * growth;
      }
      out.push_back(rounded(around(sum, error), spec_.dtype));
    }
    return out;
  }

 private:
  [[nodiscard]] Row slot_output(std::int64_t token, int expert, double weight) const {
    Row x;
    for (const double value : std::span(values_.x).subspan(token * spec_.hidden, spec_.hidden))
      x.push_back({value, value});
    smooth(x, values_.w1, expert);
    if (!spec_.has_quantized_x) quantize_row(x);
    Row z = product(x, values_.w1, expert, f32_sum_error(spec_.hidden));
    for (Interval& value : z) value = times(value, traits_.weight_on_input ? weight : 1);

    Row y;
    for (int i = 0; i < spec_.inter; ++i) {
      y.push_back(traits_.gating == Gating::gate_only ? activated(z[i], {1, 1})
                  : traits_.gating == Gating::stacked ? activated(z[i], z[spec_.inter + i])
                                                      : activated(z[2 * i], z[2 * i + 1]));
    }
    smooth(y, values_.w2, expert);
    if (values_.stores_wide_y) {
      for (Interval& value : y) value = rounded(value, spec_.dtype);
    }
    quantize_row(y);
    const bool has_fp8 = spec_.quantized && is_fp8(*spec_.quantized);
    Row out = product(y, values_.w2, expert, has_fp8 ? kFp8SumError : f32_sum_error(spec_.inter));
    for (Interval& value : out) value = times(value, traits_.weight_on_input ? 1 : weight);
    return out;
  }

  static void smooth(Row& row, const MoeValues::Layer& layer, int expert) {
    for (std::int64_t i = 0; i < layer.depth && !layer.smooth.empty(); ++i)
      row[i] = times(row[i], layer.smooth[expert * layer.depth + i]);
  }

  void quantize_row(std::span<Interval> row) const {
    const std::size_t run = spec_.scales == ExpertScales::per_block ? kernels::kScaleBlock : row.size();
    for (std::size_t first = 0; first < row.size() && spec_.quantized; first += run)
      quantize(row.subspan(first, std::min(run, row.size() - first)), *spec_.quantized);
  }

  static Row product(const Row& in, const MoeValues::Layer& layer, int expert, double sum_error) {
    std::vector<double> middles;
    std::vector<double> errors;
    for (const Interval value : in) {
      middles.push_back(middle(value));
      errors.push_back(radius(value) + magnitude(value) * sum_error);
    }
    Row out;
    for (std::int64_t row = expert * layer.rows; row < (expert + 1) * layer.rows; ++row) {
      const double* weights = &layer.weights[row * layer.depth];
      double sum = layer.bias.empty() ? 0 : layer.bias[row];
      double error = std::abs(sum) * kStepError;
      for (std::int64_t step = 0; step < layer.depth; ++step) {
        sum += weights[step] * middles[step];
        error += std::abs(weights[step]) * errors[step];
      }
      out.push_back(around(sum, error));
    }
    return out;
  }

  [[nodiscard]] double bend(double gate) const {
    const auto [limit, alpha, beta] = traits_.clamp.value_or(Clamp{});
    switch (traits_.activation) {
      case MoeActivation::silu: break;
      case MoeActivation::gelu: return activate(Activation::gelu, gate);
      case MoeActivation::gelu_tanh: return activate(Activation::gelu_tanh, gate);
      case MoeActivation::relu2: return gate > 0 ? gate * gate : 0;
      case MoeActivation::clamped_swiglu:
        return activate(Activation::silu, alpha * std::min<double>(gate, limit)) / alpha;
      case MoeActivation::step_swiglu: return std::min<double>(activate(Activation::silu, gate), limit);
    }
    return activate(Activation::silu, gate);
  }

  [[nodiscard]] Interval activated(Interval gate, Interval up) const {
    if (traits_.activation >= MoeActivation::clamped_swiglu) {
      const Clamp clamp = traits_.clamp.value_or(Clamp{});
      const double limit = clamp.limit;
      const double beta = traits_.activation == MoeActivation::clamped_swiglu ? clamp.beta : 0;
      up = {std::clamp(up.low, -limit, limit) + beta, std::clamp(up.high, -limit, limit) + beta};
    }
    const double slope = traits_.activation == MoeActivation::relu2 ? 2 * magnitude(gate) : kSteepestSlope;
    return times(around(bend(middle(gate)), slope * radius(gate) + kFunctionError * magnitude(gate)), up);
  }

  const MoeCase& spec_;
  const FusedMoe& traits_;
  const MoeValues& values_;
};

}  // namespace

std::vector<Interval> moe_reference(const MoeCase& spec, const MoeValues& values) {
  const Reference reference(spec, values);
  std::vector<Interval> all;
  for (int token = 0; token < spec.tokens; ++token)
    std::ranges::copy(reference.output(token), std::back_inserter(all));
  return all;
}

}  // namespace jitgemm::testing
