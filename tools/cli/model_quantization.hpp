// What a model's quantization_config means for its products.
#pragma once

#include <optional>
#include <string>

#include "model_config.hpp"

namespace jitgemm::cli {

/// 8-bit weights that are multiplied by 8-bit activations.
struct Quantization {
  std::string dtype = "e4m3";
  /// The weights have a scale for each 128x128 block. Otherwise they have one for each output, or one in all.
  bool in_blocks = false;
  /// The "scaling" with which quantize() makes the activations, unless their scales are in the checkpoint.
  std::optional<std::string> activations = {};
  bool power_of_two = false;
  /// Some projections may have kept the model's own type.
  bool is_partial = false;
};

/// Nothing if there is no quantization_config, or if no operation computes what it describes.
std::optional<Quantization> quantization_of(const ModelConfig& config);

}  // namespace jitgemm::cli
