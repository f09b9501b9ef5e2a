// Tokens are quantised here as the library does it. Any later rounding depends on the last bits of a sum, so
// it is taken as noise, whose variance is carried through to the output.
#include "bench/moe/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "bench/elements.hpp"
#include "bench/gemm/estimate.hpp"

namespace jitgemm::bench {
namespace {

/// Noise never adds up to this many standard deviations.
constexpr double kNoiseDeviations = 6;
constexpr std::int64_t kPermutedBytes = 16;

double square(double value) { return value * value; }

/// Values, each with the variance of its noise.
struct Noisy {
  std::vector<double> values, variances;
};

/// One expert's part of w1 or w2, with what goes with it.
class Projection {
 public:
  Projection(const MoeLayer& layer, std::span<const Contents> contents, std::size_t index,
             std::int64_t expert)
      : layer_(layer),
        contents_(contents),
        values_(layer.operands[index]),
        pool_(contents[index]),
        scale_(layer.find(values_.name + "_scale")),
        bias_(layer.find(values_.name + "_bias")),
        smooth_(layer.find(values_.name + "_smooth")),
        order_(index == MoeLayer::kW1 ? layer.w1_order : layer.w2_order),
        expert_(expert) {}

  [[nodiscard]] DType dtype() const { return values_.dtype; }
  [[nodiscard]] std::int64_t rows() const { return values_.shape[1]; }
  [[nodiscard]] std::int64_t length() const { return values_.shape[2]; }
  [[nodiscard]] bool is_quantized() const { return scale_.has_value(); }
  [[nodiscard]] bool smooths() const { return smooth_.has_value(); }
  [[nodiscard]] double bias(std::int64_t row) const { return element(bias_, {0, expert_, row}, 0); }
  [[nodiscard]] double smooth(std::int64_t k) const { return element(smooth_, {0, expert_, k}, 1); }

  /// What adding up one row loses, as a fraction of the root of the sum of its squared terms.
  [[nodiscard]] double summing_noise() const {
    constexpr double kLossOfFp8Step = 0x1p-13;
    constexpr double kStep = 32;
    if (!is_fp8(dtype())) return kUlp * static_cast<double>(length() + kScaleBlock);
    return kLossOfFp8Step * static_cast<double>(kScaleBlock + (layer_.fast_accumulation ? length() : 0)) /
           kStep;
  }

  /// Calls `visit` with each k of a row and the real number that is stored there.
  template <class Visit>
  void for_each(std::int64_t row, Visit visit) const {
    const std::int64_t run = order_ == WeightOrder::plain ? kScaleBlock : permuted_run();
    for (std::int64_t first = 0; first < length(); first += run) {
      const double scale =
          element(scale_, {expert_, layer_.has_blocks ? row / kScaleBlock : row, first / kScaleBlock}, 1);
      std::size_t place = (pool_.start + offset(row, first)) % pool_.pool.size();
      for (std::int64_t k = first; k < std::min(first + run, length()); ++k) {
        visit(k, scale * pool_.pool[place]);
        if (++place == pool_.pool.size()) place = 0;
      }
    }
  }

 private:
  [[nodiscard]] double element(std::optional<std::size_t> operand, Place place, double absent) const {
    return operand ? contents_[*operand][offset_of(layer_.operands[*operand], place)] : absent;
  }

  [[nodiscard]] std::int64_t permuted_run() const {
    return kPermutedBytes / static_cast<std::int64_t>(size_of(dtype()));
  }

  /// Of the start of a run.
  [[nodiscard]] std::int64_t offset(std::int64_t row, std::int64_t k) const {
    if (order_ == WeightOrder::plain) return offset_of(values_, {expert_, row, k});
    const std::int64_t together = order_ == WeightOrder::permuted_16 ? 16 : 32;
    return offset_of(values_, {expert_, row - row % together, 0}) + k * together +
           row % together * permuted_run();
  }

  const MoeLayer& layer_;
  std::span<const Contents> contents_;
  const Operand& values_;
  Contents pool_;
  std::optional<std::size_t> scale_, bias_, smooth_;
  WeightOrder order_;
  std::int64_t expert_;
};

/// Of an error that is spread evenly over what rounding to the type may change.
double rounding_variance(DType dtype, double value) {
  return square(is_integer(dtype) ? 0.5 : rounding_error(dtype, std::abs(value))) / 3;
}

/// Smooths and quantises a projection's input. It is rounded if it `is_exact`, and otherwise gains noise.
void quantize_input(const MoeLayer& layer, const Projection& projection, Noisy& input, bool is_exact) {
  if (!projection.is_quantized()) return;
  const std::int64_t length = projection.length();
  for (std::int64_t k = 0; k < length; ++k) {
    input.values[k] *= projection.smooth(k);
    input.variances[k] *= square(projection.smooth(k));
  }
  const DType dtype = projection.dtype();
  const double largest = largest_finite(dtype);
  const std::int64_t block = layer.has_blocks ? kScaleBlock : length;
  for (std::int64_t first = 0; first < length; first += block) {
    const std::int64_t end = std::min(first + block, length);
    double magnitude = OutputScale{}.floor;
    for (std::int64_t k = first; k < end; ++k) magnitude = std::max(magnitude, std::abs(input.values[k]));
    const float scale = static_cast<float>(magnitude) / static_cast<float>(largest);
    for (std::int64_t k = first; k < end; ++k) {
      const double scaled =
          std::clamp<double>(static_cast<float>(input.values[k]) * (1 / scale), -largest, largest);
      if (is_exact) {
        input.values[k] = scale * decode(dtype, encode(dtype, scaled));
      } else {
        input.variances[k] += square(scale) * rounding_variance(dtype, scaled);
      }
    }
  }
}

struct Sum {
  double value = 0, variance = 0;
};

/// Noise that no input has, but that the sum will gain, is shared out among the inputs first.
void add_summing_noise(const Projection& projection, Noisy& input) {
  for (std::size_t k = 0; k < input.values.size(); ++k)
    input.variances[k] += square(projection.summing_noise() * input.values[k]);
}

/// One row's product and bias, times `factor` and rounded to `dtype`.
Sum project(const Projection& projection, const Noisy& input, std::int64_t row, double factor, DType dtype) {
  Sum sum{projection.bias(row)};
  projection.for_each(row, [&](std::int64_t k, double weight) {
    sum.value += weight * input.values[k];
    sum.variance += weight * weight * input.variances[k];
  });
  return {factor * sum.value, square(factor) * sum.variance + rounding_variance(dtype, factor * sum.value)};
}

double activate(MoeActivation activation, double gate, double up) {
  const auto plain = [](Activation function, double x) { return activated(function, {x}).value; };
  const Clamp clamp;
  const double limit = clamp.limit;
  switch (activation) {
    case MoeActivation::silu: break;
    case MoeActivation::gelu: return plain(Activation::gelu, gate) * up;
    case MoeActivation::gelu_tanh: return plain(Activation::gelu_tanh, gate) * up;
    case MoeActivation::relu2: return square(std::max(gate, 0.0));
    case MoeActivation::clamped_swiglu:
      return plain(Activation::silu, clamp.alpha * std::min(gate, limit)) / clamp.alpha *
             (std::clamp(up, -limit, limit) + clamp.beta);
    case MoeActivation::step_swiglu:
      return std::min(plain(Activation::silu, gate), limit) * std::clamp(up, -limit, limit);
  }
  return plain(Activation::silu, gate) * up;
}

Noisy first_layer(const MoeLayer& layer, const Projection& w1, Noisy x, double factor) {
  const DType dtype = layer.operands[MoeLayer::kOut].dtype;
  if (!layer.find("x_scale")) quantize_input(layer, w1, x, /*is_exact=*/!w1.smooths());
  add_summing_noise(w1, x);
  const bool is_interleaved = layer.gating == Gating::interleaved;
  Noisy y;
  for (std::int64_t i = 0; i < layer.inter; ++i) {
    const Sum gate = project(w1, x, is_interleaved ? 2 * i : i, factor, dtype);
    const Sum up = layer.gating == Gating::gate_only
                       ? Sum{1}
                       : project(w1, x, is_interleaved ? 2 * i + 1 : layer.inter + i, factor, dtype);
    const double value = activate(layer.activation, gate.value, up.value);
    y.values.push_back(value);
    y.variances.push_back(
        square(activate(layer.activation, gate.value + std::sqrt(gate.variance), up.value) - value) +
        square(activate(layer.activation, gate.value, up.value + std::sqrt(up.variance)) - value) +
        rounding_variance(dtype, value));
  }
  return y;
}

Noisy token_of(const MoeLayer& layer, std::span<const Contents> contents, std::int64_t token) {
  Noisy x{{}, std::vector<double>(layer.hidden)};
  const auto element = [&](std::size_t operand, std::int64_t column) {
    return contents[operand][offset_of(layer.operands[operand], {0, token, column})];
  };
  const std::optional<std::size_t> scale = layer.find("x_scale");
  for (std::int64_t k = 0; k < layer.hidden; ++k) {
    const double factor = scale ? element(*scale, layer.has_blocks ? k / kScaleBlock : 0) : 1;
    x.values.push_back(factor * element(MoeLayer::kX, k));
  }
  return x;
}

}  // namespace

std::vector<Estimate> estimate_token(const MoeLayer& layer, std::span<const Contents> contents,
                                     std::int64_t token, std::span<const std::int64_t> columns) {
  const DType dtype = layer.operands[MoeLayer::kOut].dtype;
  const Noisy x = token_of(layer, contents, token);
  std::vector<Sum> sums(columns.size());
  std::vector<double> magnitudes(columns.size());
  int additions = 0;
  for (std::int64_t slot = token * layer.topk; slot < (token + 1) * layer.topk; ++slot) {
    const std::int32_t expert = layer.expert_of(layer.ids[slot]);
    if (expert < 0) continue;
    ++additions;
    const double weight = contents[MoeLayer::kWeights][slot];
    const Projection w2(layer, contents, MoeLayer::kW2, expert);
    Noisy y =
        first_layer(layer, {layer, contents, MoeLayer::kW1, expert}, x, layer.weight_on_input ? weight : 1);
    quantize_input(layer, w2, y, /*is_exact=*/false);
    add_summing_noise(w2, y);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Sum part = project(w2, y, columns[i], layer.weight_on_input ? 1 : weight, dtype);
      sums[i] = {sums[i].value + part.value, sums[i].variance + part.variance};
      magnitudes[i] += std::abs(part.value);
    }
  }

  std::vector<Estimate> estimates;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const double adding =
        layer.rounds_each_addition ? additions * rounding_variance(dtype, magnitudes[i]) : 0;
    estimates.push_back({sums[i].value, kNoiseDeviations * std::sqrt(sums[i].variance + adding)});
  }
  return estimates;
}

}  // namespace jitgemm::bench
