#include "bench/gemm/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/elements.hpp"
#include "bench/gemm/elementwise.hpp"
#include "bench/gemm/estimate.hpp"

namespace jitgemm::bench {
namespace {

/// How many of a quantised output's scales are checked. Each takes all the elements of its block.
constexpr std::size_t kScaleSamples = 4;
/// Any finite value meets it.
constexpr Estimate kUnknown = {0, std::numeric_limits<double>::infinity()};

/// Spreads each place's row over the rows that its group has, so that edges stay edges.
std::vector<Place> live_places(const Product& product) {
  std::vector<Place> places;
  for (const Place& place : places_to_sample({product.batch, product.m, product.n})) {
    const Range rows = product.rows_of(place.matrix);
    if (rows.size > 0)
      places.push_back({place.matrix, rows.first + place.row * rows.size / product.m, place.column});
  }
  return places;
}

/// Adds the samples of one place after another.
class Sampler {
 public:
  Sampler(const Product& product, const Gpu& gpu, const Rotation& rotation)
      : product_(product), contents_(rotation.contents), reference_{product.operands, rotation.sets.front()} {
    if (product.custom.text.empty()) return;
    try {
      custom_.emplace(gpu, product, product.custom);
    } catch (const Error& error) {
      const std::string reason = error.what();
      reference_.caveat =
          "only checked to be written and finite, since the custom code does not compile by itself: " +
          reason;
    }
  }

  /// Returns the estimate of `out`.
  Estimate add(Place place) {
    std::vector<Estimate> products = {branch(place, "", "gate_out")};
    if (product_.is_dual()) {
      products.push_back(branch(place, "up_", "up_out"));
    } else {
      products.front() = activated(product_.activation, products.front());
    }
    Estimate result = products.front();
    if (!product_.custom.text.empty()) {
      const std::vector<Estimate> results = run_custom_code(place, products);
      for (std::size_t index = 1; const std::size_t output : product_.custom.outputs)
        reference_.samples.push_back({{output, place}, results[index++]});
      result = results.front();
    } else if (product_.is_dual()) {
      result = combined(product_, products[0], products[1]);
    }
    reference_.samples.push_back({{Product::kOut, place}, result, scale_of(place)});
    return result;
  }

  /// Adds the scale of a quantised output at `place`. Too large a one would hide any error of the elements.
  void add_scale(Place place) {
    const std::optional<Element> scale = scale_of(place);
    if (!scale || !reference_.caveat.empty()) return;
    const std::int64_t first = place.column / kScaleBlock * kScaleBlock;
    double least = OutputScale{}.floor;
    double most = least;
    for (std::int64_t column = first; column < std::min(first + kScaleBlock, product_.n); ++column) {
      const Estimate element = add({place.matrix, place.row, column});
      least = std::max(least, std::abs(element.value) - element.error);
      most = std::max(most, std::abs(element.value) + element.error);
    }
    const auto factor = [&](double magnitude) {
      const double exact = magnitude / largest_finite(product_.operands[Product::kOut].dtype);
      return product_.power_of_two ? power_of_two_above(exact) : exact;
    };
    least = factor(least * (1 - 2 * kUlp));
    most = factor(most * (1 + 2 * kUlp));
    reference_.samples.push_back({*scale, {(least + most) / 2, (most - least) / 2}});
  }

  /// Adds the first row of padding after each group, which has the id -1 and must hold zeros of either sign.
  void add_padding() {
    for (std::int64_t group = 0; group < product_.batch; ++group) {
      const std::int64_t row = product_.groups[group].end();
      if (row == (group + 1 < product_.batch ? product_.groups[group + 1].first : product_.m)) continue;
      reference_.samples.push_back(
          {{Product::kOut, {group, row, group % product_.n}}, {0, std::numeric_limits<float>::min()}});
    }
  }

  [[nodiscard]] const Reference& reference() const { return reference_; }

 private:
  [[nodiscard]] std::optional<Element> scale_of(Place place) const {
    const std::optional<std::size_t> scale = product_.find("out_scale");
    if (!scale) return std::nullopt;
    return Element{*scale, {place.matrix, place.row, place.column / kScaleBlock}};
  }

  /// One product as the rest of the epilogue sees it. `stored_as` is the output that may hold it.
  Estimate branch(Place place, const std::string& prefix, const char* stored_as) {
    const Estimate estimate = linear_part(product_, contents_, place, prefix);
    const std::optional<std::size_t> stored = product_.find(stored_as);
    if (stored) reference_.samples.push_back({{*stored, place}, estimate});
    if (!product_.rounds_products) return estimate;
    const DType dtype = product_.operands[stored.value_or(Product::kOut)].dtype;
    return rounded(is_fp8(dtype) ? DType::bf16 : dtype, estimate);
  }

  /// The host cannot run the code, so the device does, alone, with each product at its value and at both ends
  /// of its bound. Gives `out`, and then the code's own outputs.
  [[nodiscard]] std::vector<Estimate> run_custom_code(Place place,
                                                      const std::vector<Estimate>& products) const {
    std::vector<Estimate> results(1 + product_.custom.outputs.size(), kUnknown);
    if (!custom_) return results;
    std::vector<std::vector<float>> cases(1);
    for (const Estimate& estimate : products) {
      std::vector<std::vector<float>> longer;
      for (const std::vector<float>& start : cases) {
        for (const double side : {0, -1, 1})
          longer.emplace_back(start).push_back(static_cast<float>(estimate.value + side * estimate.error));
      }
      cases = std::move(longer);
    }
    for (const std::size_t input : product_.custom.inputs) {
      const auto value = static_cast<float>(contents_[input][offset_of(product_.operands[input], place)]);
      for (std::vector<float>& arguments : cases) arguments.push_back(value);
    }
    const std::vector<float> values = custom_->evaluate(place, cases);
    for (std::size_t output = 0; output < results.size(); ++output) {
      Estimate& result = results[output] = {values[output], 0};
      for (std::size_t index = output; index < values.size(); index += results.size())
        result.error = std::max(result.error, std::abs(values[index] - result.value));
      // The code may be compiled to other instructions inside a GEMM.
      result.error += 16 * kUlp * std::abs(result.value) + std::numeric_limits<float>::min();
    }
    return results;
  }

  const Product& product_;
  std::span<const Contents> contents_;
  std::optional<Elementwise> custom_;
  Reference reference_;
};

}  // namespace

Reference reference_of(const Product& product, const Gpu& gpu, const Rotation& rotation) {
  Sampler sampler(product, gpu, rotation);
  const std::vector<Place> places = live_places(product);
  for (const Place& place : places) sampler.add(place);
  for (std::size_t sample = 0; sample < std::min(kScaleSamples, places.size()); ++sample)
    sampler.add_scale(places[sample * places.size() / kScaleSamples]);
  if (product.grouping == Grouping::ids) sampler.add_padding();
  return sampler.reference();
}

}  // namespace jitgemm::bench
