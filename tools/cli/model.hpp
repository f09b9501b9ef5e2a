// The matrix products of a language model. docs/problems.md lists them.
#pragma once

#include <string>
#include <vector>

#include <jitgemm/problem_file.hpp>

#include "model_config.hpp"

namespace jitgemm::cli {

/// How a model is served.
struct Serving {
  int tensor_parallel = 1;
  int expert_parallel = 1;
  int max_tokens = 0;
  /// The type of quantised weights' scales, which no config states.
  std::string weight_scale = "f32";
  /// Of latent attention: the format and the pages of its cache, and the most tokens of a sequence in a step.
  std::string kv_cache = "plain";
  int page_size = 64;
  int max_queries = 1;
};

struct ModelProblems {
  /// Those of one GPU.
  std::vector<ProblemSet> sets;
  /// What the user must know of what they leave out or assume.
  std::vector<std::string> warnings;
};

/// Refuses a family that it does not know, and a model that cannot be split that way.
ModelProblems problems_of(const ModelConfig& config, const Serving& serving);

}  // namespace jitgemm::cli
