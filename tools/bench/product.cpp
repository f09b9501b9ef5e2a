#include "bench/product.hpp"

#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace jitgemm::bench {
namespace {

std::string label_of(const Product& product, nlohmann::ordered_json keys) {
  std::string label = product.batch == 1 ? "" : fmt::format("{}x", product.batch);
  const DType input = product.operands[Product::kA].dtype;
  const DType output = product.operands[Product::kOut].dtype;
  label += fmt::format("{}x{}x{} {}", product.m, product.n, product.k, name_of(input));
  if (output != input) label += fmt::format(">{}", name_of(output));
  label += " " + keys.value("layout", "nt");
  for (const char* shown : {"op", "batch", "m", "n", "k", "dtype", "out", "layout", "config"})
    keys.erase(shown);
  for (const auto& [key, value] : keys.items()) {
    label += fmt::format(" {}={}", key, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return label;
}

}  // namespace

Product::Product(const Problem& problem) : operands(problem.operands()) {
  const Dims& shape = operands.at(kOut).shape;
  const std::size_t axes = shape.size();
  for (std::size_t axis = 0; axis + 2 < axes; ++axis) batch *= shape[axis];
  m = shape[axes - 2];
  n = shape[axes - 1];
  k = operands[kA].shape[operands[kA].shape.size() - 1];

  const std::map<std::string, Activation> activations = {
      {"none", Activation::none}, {"relu", Activation::relu},           {"relu6", Activation::relu6},
      {"gelu", Activation::gelu}, {"gelu_tanh", Activation::gelu_tanh}, {"silu", Activation::silu}};
  const std::map<std::string, Math> maths = {
      {"exact", Math::exact}, {"tf32", Math::tf32}, {"tf32x3", Math::tf32x3}};
  const auto keys = nlohmann::ordered_json::parse(problem.to_json());
  activation = activations.at(keys.value("activation", "none"));
  math = maths.at(keys.value("math", "exact"));
  label = label_of(*this, keys);
}

std::optional<std::size_t> Product::find(std::string_view name) const {
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (operands[index].name == name) return index;
  }
  return std::nullopt;
}

}  // namespace jitgemm::bench
