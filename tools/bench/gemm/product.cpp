#include "bench/gemm/product.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/math.hpp"
#include "bench/operation.hpp"

namespace jitgemm::bench {
namespace {

constexpr std::int64_t kDefaultIdAlignment = 128;

/// Each in the order of its enum.
constexpr std::array kActivations = {"none", "relu", "relu6", "gelu", "gelu_tanh", "silu"};
constexpr std::array kMaths = {"exact", "tf32", "tf32x3"};
constexpr std::array kModes = {"contiguous", "offsets", "masked", "depth"};

template <class Enum, std::size_t kCount>
Enum named(const std::array<const char*, kCount>& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// Gives the groups 70% to 130% of the expected size, and sets the size that holds them all.
void lay_out_groups(Product& product, Keys& keys) {
  const auto grouping = named<Grouping>(kModes, keys.value("mode", kModes.front()));
  const bool is_masked = grouping == Grouping::counts;
  const char* total = grouping == Grouping::depth ? "k" : "m";
  const std::int64_t count = keys.at("groups");
  const std::int64_t expected = keys.at("rows");
  const bool has_blocks =
      keys.value("scaling", "") == "block" || keys.contains("a_block") || keys.contains("b_block");
  const std::int64_t usual = grouping == Grouping::ids                   ? kDefaultIdAlignment
                             : grouping == Grouping::depth && has_blocks ? kScaleBlock
                                                                         : 1;
  const std::int64_t alignment = keys.value("alignment", usual);
  std::int64_t end = is_masked ? keys.at("m").get<std::int64_t>() : 0;
  for (std::int64_t group = 0; group < count; ++group) {
    const std::int64_t size = expected * (70 + group * 37 % 61) / 100;
    product.groups.push_back({is_masked ? 0 : end, size});
    end = is_masked ? std::max(end, size) : round_up(end + size, alignment);
  }
  product.grouping = grouping;
  keys[total] = end;
}

std::vector<std::string> list_of(const Keys& keys, const char* key) {
  std::vector<std::string> list;
  std::istringstream names(keys.value(key, ""));
  for (std::string name; std::getline(names >> std::ws, name, ',');) list.push_back(name);
  return list;
}

/// Its operands come last, and may have any names.
ElementCode custom_code(const Keys& keys, const std::vector<Operand>& operands) {
  ElementCode code{.text = keys.value("epilogue", ""), .scalars = list_of(keys, "scalars")};
  const std::size_t count = list_of(keys, "inputs").size() + list_of(keys, "outputs").size();
  for (std::size_t index = operands.size() - count; index < operands.size(); ++index)
    (operands[index].is_output ? code.outputs : code.inputs).push_back(index);
  return code;
}

/// What the operand `groups` holds.
std::vector<std::int32_t> group_indices(const Product& product, const Operand& operand) {
  std::vector<std::int32_t> indices(operand.shape[0], product.grouping == Grouping::ids ? -1 : 0);
  for (std::int32_t group = 0; const Range& range : product.groups) {
    if (product.grouping == Grouping::ids) {
      std::fill_n(indices.begin() + range.first, range.size, group);
    } else {
      indices[group] = static_cast<std::int32_t>(range.end());
    }
    ++group;
  }
  return indices;
}

/// Whether the columns of `second`, were it placed right after `first`, would carry on from those of `first`.
bool can_stack(const Operand& first, const Operand& second) {
  constexpr std::size_t kAlignment = 16;
  return first.shape.size() == 2 && first.dtype == second.dtype && first.shape == second.shape &&
         first.strides == second.strides && first.bytes % kAlignment == 0 &&
         first.bytes == static_cast<std::size_t>(first.shape[1] * first.strides[1]) * size_of(first.dtype);
}

}  // namespace

Product::Product(const Problem& given) : problem(given) {
  Keys keys = keys_of(given);
  if (keys.at("op") == "grouped_gemm") {
    lay_out_groups(*this, keys);
    problem = Problem::parse(keys.dump());
  }
  operands = problem.operands();
  custom = custom_code(keys, operands);
  batch = keys.value(grouping ? "groups" : "batch", batch);
  m = keys.at("m");
  n = keys.at("n");
  k = keys.at("k");
  const bool has_blocks = keys.value("scaling", "") == "block";
  a_block = keys.value("a_block", has_blocks ? 1 : 0);
  b_block = keys.value("b_block", has_blocks ? kScaleBlock : 0);
  activation = named<Activation>(kActivations, keys.value("activation", is_dual() ? "silu" : "none"));
  math = named<Math>(kMaths, keys.value("math", "exact"));
  fast_accumulation = keys.value("fast_accumulation", false);
  clamps = keys.value("clamp", false);
  rounds_products = keys.value("round_products", false);
  power_of_two = keys.value("power_of_two", false) || keys.value("out_scale", "") == "e8m0";
}

std::optional<std::size_t> Product::find(std::string_view name) const {
  for (std::size_t index = 0; index < operands.size() - custom.inputs.size() - custom.outputs.size();
       ++index) {
    if (operands[index].name == name) return index;
  }
  return std::nullopt;
}

Range Product::rows_of(std::int64_t matrix) const {
  return grouping && grouping != Grouping::depth ? groups[matrix] : Range{0, m};
}

Range Product::depth_of(std::int64_t matrix) const {
  return grouping == Grouping::depth ? groups[matrix] : Range{0, k};
}

std::vector<Data> data_of(const Product& product) {
  std::vector<Data> all;
  for (const Operand& operand : product.operands) {
    Data& data = all.emplace_back(Data{operand});
    if (product.find(operand.name) != all.size() - 1) continue;  // It is a custom epilogue's.
    if (operand.name == "groups") data.indices = group_indices(product, operand);
    if (operand.name == "a_scale") data.scales = product.operands[Product::kA].dtype;
    if (operand.name == "b_scale" || operand.name == "up_b_scale")
      data.scales = product.operands[Product::kB].dtype;
    if (operand.name == "up_b" || operand.name == "up_b_scale") {
      const std::optional<std::size_t> gate = product.find(operand.name == "up_b" ? "b" : "b_scale");
      if (gate && can_stack(product.operands[*gate], operand)) data.follows = gate;
    }
  }
  return all;
}

std::string activation_name(Activation activation) {
  return kActivations[static_cast<std::size_t>(activation)];
}

}  // namespace jitgemm::bench
