#include "support/gemm_case.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include <jitgemm/plan.hpp>

#include "support/error_bounds.hpp"

namespace jitgemm::testing {
namespace {

Dims stack_of(Dims batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// Which of an operand's matrices goes with the output's, under broadcasting.
std::int64_t matrix_of(std::int64_t matrix, const Dims& out_batch, const Dims& batch) {
  std::int64_t index = 0;
  std::int64_t step = 1;
  for (std::size_t i = 1; i <= batch.size(); ++i) {
    const std::int64_t size = batch[batch.size() - i];
    index += matrix % size * step;
    step *= size;
    matrix /= out_batch[out_batch.size() - i];
  }
  return index;
}

/// An operand and its values. An absent one has neither.
struct Filled {
  std::unique_ptr<Tensor> tensor;
  std::vector<double> values;

  [[nodiscard]] Input view() const { return tensor ? Input(tensor->view()) : Input{}; }
  [[nodiscard]] double at(std::int64_t index, double otherwise) const {
    return values.empty() ? otherwise : values[index];
  }
};

}  // namespace

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::relu: return std::max(x, 0.0);
    case Activation::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::gelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Activation::gelu_tanh:
      return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::silu: return x / (1 + std::exp(-x));
    default: return x;
  }
}

struct GemmTrial::State {
  GemmCase spec;
  Data data;
  Filled a, b, out, c, bias, a_scale, b_scale;
  DeviceBuffer factors{2 * sizeof(float)};
  Gemm operation;

  /// What the sum may be off by, as a part of the sum of its terms' magnitudes.
  [[nodiscard]] double sum_error() const {
    if (data == Data::integers || spec.dtype == DType::i8) return 0;
    const Math math = spec.dtype == DType::f32 ? spec.options.math : Math::exact;
    const double inputs = math == Math::tf32 ? 0x1p-10 : math == Math::tf32x3 ? 0x1p-20 : 0;
    return inputs + f32_sum_error(spec.k);
  }

  struct Expected {
    double value, tolerance;
  };

  [[nodiscard]] Expected expect(std::int64_t index, std::int64_t row, std::int64_t column, double sum,
                                double magnitude) const {
    const double factor = spec.alpha * a_scale.at(row, 1) * b_scale.at(column, 1);
    const double added = spec.beta == 0 ? 0 : spec.beta * c.at(index, 0);
    const double offset = bias.at(spec.bias == Along::rows ? row : column, 0);
    const double x = factor * sum + added + offset;
    const double value = activate(spec.activation, x);
    const bool rounds = spec.activation > Activation::relu6;
    if (spec.out == DType::i32 || (data == Data::integers && !rounds)) return {round_to(spec.out, value), 0};

    constexpr double kF16Spacing = 0x1p-24;  // Below its smallest normal number.
    const double error =
        kSteepestSlope * (std::abs(factor) * magnitude * sum_error() +
                          kStepError * (std::abs(factor * sum) + std::abs(added) + std::abs(offset))) +
        (rounds ? 0x1p-21 * std::abs(x) : 0);
    return {value, error + unit_roundoff(spec.out) * (std::abs(value) + error) +
                       (spec.out == DType::f16 ? kF16Spacing : 0)};
  }
};

GemmTrial::GemmTrial(const GemmCase& spec, Data data) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.spec = spec;
  state.data = data;
  if (spec.options.runtime == nullptr) state.spec.options.runtime = &shared_runtime();

  std::mt19937 random(spec.seed);
  std::normal_distribution<double> normal;
  const auto integer = [&](int limit) { return std::uniform_int_distribution<int>(-limit, limit)(random); };
  const auto make = [&](DType dtype, const Dims& shape, const Storage& storage, bool filled = true) {
    Filled operand{std::make_unique<Tensor>(dtype, shape, storage), {}};
    const auto next = [&]() -> double {
      return data == Data::integers ? integer(3) : dtype == DType::i8 ? integer(127) : normal(random);
    };
    if (filled) operand.values = operand.tensor->fill(next);
    return operand;
  };
  const auto make_scale = [&](const Dims& shape) {
    Filled scale = make(DType::f32, shape, kRows, false);
    scale.values = scale.tensor->fill(
        [&] { return std::ldexp(data == Data::integers ? 1 : normal(random), integer(2) - 4); });
    return scale;
  };
  const Dims out_shape = stack_of(spec.batch, spec.m, spec.n);
  state.a = make(spec.dtype, stack_of(spec.a_batch.value_or(spec.batch), spec.m, spec.k), spec.a);
  state.b = make(spec.dtype, stack_of(spec.b_batch.value_or(spec.batch), spec.k, spec.n), spec.b);
  state.out = make(spec.out, out_shape, spec.d, spec.c_is_out && spec.beta != 0);
  if (spec.c_is_out) state.c.values = state.out.values;
  if (spec.c) state.c = make(spec.out, out_shape, *spec.c, spec.beta != 0);
  if (spec.bias != Along::nothing)
    state.bias = make(spec.out, spec.bias == Along::rows ? Dims{spec.m, 1} : Dims{spec.n}, kRows);
  if (spec.a_scale) state.a_scale = make_scale({spec.m, 1});
  if (spec.b_scale) state.b_scale = make_scale({spec.n});

  Epilogue epilogue{.alpha = spec.alpha,
                    .c = spec.c_is_out ? state.out.view() : state.c.view(),
                    .bias = state.bias.view(),
                    .activation = spec.activation};
  const bool has_c = spec.c_is_out || spec.c;
  if (has_c) epilogue.beta = spec.beta;
  if (spec.factors_on_device) {
    state.factors.upload(std::array{spec.alpha, spec.beta}.data(), state.factors.size());
    const auto* factors = reinterpret_cast<const float*>(state.factors.data());
    epilogue.alpha = Scalar::on_device(factors);
    if (has_c) epilogue.beta = Scalar::on_device(factors + 1);
  }
  state.operation = {state.a.view(), state.b.view(),         state.out.tensor->view(),
                     epilogue,       {state.a_scale.view()}, {state.b_scale.view()}};
}

GemmTrial::~GemmTrial() = default;

const Gemm& GemmTrial::operation() const { return state_->operation; }
const Options& GemmTrial::options() const { return state_->spec.options; }
const Tensor& GemmTrial::out() const { return *state_->out.tensor; }

::testing::AssertionResult GemmTrial::verify() const {
  const State& state = *state_;
  const GemmCase& spec = state.spec;
  const auto failure = [&] {
    const Problem posed = problem(operation(), options());
    return ::testing::AssertionFailure()
           << posed.to_json() << " with "
           << plan(posed, Target::current(options().runtime), options().runtime).config() << ", on "
           << (state.data == Data::integers ? "integers" : "normal data") << ": ";
  };
  const std::vector<double> actual = out().read();
  std::vector<double> sums(spec.n);
  std::vector<double> magnitudes(spec.n);
  for (std::int64_t index = 0; index < out().count();) {
    const std::int64_t matrix = index / (spec.m * spec.n);
    const std::int64_t row = index / spec.n % spec.m;
    const double* a =
        state.a.values.data() +
        (matrix_of(matrix, spec.batch, spec.a_batch.value_or(spec.batch)) * spec.m + row) * spec.k;
    const double* b = state.b.values.data() +
                      matrix_of(matrix, spec.batch, spec.b_batch.value_or(spec.batch)) * spec.k * spec.n;
    std::ranges::fill(sums, 0);
    std::ranges::fill(magnitudes, 0);
    for (std::int64_t step = 0; step < spec.k; ++step) {
      for (std::int64_t column = 0; column < spec.n; ++column) {
        const double term = a[step] * b[step * spec.n + column];
        sums[column] += term;
        magnitudes[column] += std::abs(term);
      }
    }
    for (std::int64_t column = 0; column < spec.n; ++column, ++index) {
      const auto [value, tolerance] = state.expect(index, row, column, sums[column], magnitudes[column]);
      if (actual[index] == value || std::abs(actual[index] - value) <= tolerance) continue;
      return failure() << "out[" << matrix << "][" << row << "][" << column << "] is " << actual[index]
                       << ", not " << value << " within " << tolerance;
    }
  }
  if (!out().guards_are_intact()) return failure() << "memory around the output was written";
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult is_correct(const GemmCase& spec) {
  for (const Data data : {Data::integers, Data::normal}) {
    const GemmTrial trial(spec, data);
    trial.run();
    if (auto result = trial.verify(); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace jitgemm::testing
