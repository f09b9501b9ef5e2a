#include "model_quantization.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace jitgemm::cli {
namespace {

constexpr int kBlock = 128;
constexpr int kBits = 8;

std::string key(std::string_view member) { return std::string("quantization_config.").append(member); }

bool is_square_block(const ModelConfig& config, const std::string& block) {
  const std::vector<std::string> sides = config.members(block);
  if (sides.size() != 2) refuse(R"({}: "{}" must be two numbers, such as [128, 128])", config.path(), block);
  return config.size(sides[0]) == kBlock && config.size(sides[1]) == kBlock;
}

std::optional<Quantization> read_fp8(const ModelConfig& config) {
  Quantization quantization{.dtype = config.choice(key("fmt"), {"e4m3", "e5m2"}),
                            .in_blocks = config.has(key("weight_block_size"))};
  if (quantization.in_blocks && !is_square_block(config, key("weight_block_size"))) return std::nullopt;
  if (config.choice(key("activation_scheme"), {"dynamic", "static"}) == "dynamic")
    quantization.activations = quantization.in_blocks ? "1x128" : "tensor";
  quantization.power_of_two = config.choice(key("scale_fmt"), {"float", "ue8m0"}) == "ue8m0";
  return quantization;
}

std::optional<Quantization> read_compressed_tensors(const ModelConfig& config) {
  const std::vector<std::string> groups = config.members(key("config_groups"));
  if (groups.size() != 1) return std::nullopt;
  const std::string weights = groups.front() + ".weights.";
  const std::string inputs = groups.front() + ".input_activations.";
  const std::string type = config.choice(weights + "type", {"int", "float"});
  for (const std::string& side : {weights, inputs}) {
    if (config.number(side + "num_bits", 0) != kBits || !config.flag(side + "symmetric", true) ||
        config.choice(side + "type", {"int", "float"}) != type)
      return std::nullopt;
  }
  const std::string of_weights = config.word(weights + "strategy").value_or("tensor");
  const std::string of_inputs = config.word(inputs + "strategy").value_or("tensor");
  Quantization quantization{.dtype = type == "int" ? "i8" : "e4m3", .in_blocks = of_weights == "block"};
  if (quantization.in_blocks) {
    if (type == "int" || !is_square_block(config, weights + "block_structure") ||
        config.number(inputs + "group_size", 0) != kBlock)
      return std::nullopt;
    quantization.activations = "1x128";
    return quantization;
  }
  if ((of_weights != "tensor" && of_weights != "channel") || (of_inputs != "tensor" && of_inputs != "token"))
    return std::nullopt;
  if (config.flag(inputs + "dynamic")) quantization.activations = of_inputs == "token" ? "row" : "tensor";
  return quantization;
}

/// Whether a module is one that is listed unquantised in any case, or is no product at all.
bool is_never_quantized(std::string_view module) {
  constexpr std::array kEndings = {"norm", "gate", "lm_head", "embed_tokens", "bias"};
  if (module.ends_with('$')) module.remove_suffix(1);  // It may be a regular expression.
  return std::ranges::any_of(kEndings, [&](const char* ending) { return module.ends_with(ending); });
}

}  // namespace

std::optional<Quantization> quantization_of(const ModelConfig& config) {
  const std::optional<std::string> method = config.word(key("quant_method"));
  std::optional<Quantization> quantization;
  if (method == "fp8") quantization = read_fp8(config);
  if (method == "fbgemm_fp8") quantization = Quantization{.activations = "row"};
  if (method == "compressed_tensors") quantization = read_compressed_tensors(config);
  if (!quantization) return std::nullopt;
  for (const char* list : {"modules_to_not_convert", "ignored_layers", "ignore"}) {
    for (const std::string& member : config.members(key(list)))
      quantization->is_partial |= !is_never_quantized(config.word(member).value_or(""));
  }
  return quantization;
}

}  // namespace jitgemm::cli
