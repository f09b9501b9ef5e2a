// The kernels that surround the layer's two products.
#pragma once

#include <optional>

#include "ops/hardware.hpp"
#include "ops/moe/products.hpp"
#include "params/moe.cuh"

namespace jitgemm::ops::moe {

/// In launch order, with the first product after `x_quantizer` and the second after `y_quantizer`.
enum class Helper : std::uint8_t { prepare, x_quantizer, y_quantizer, combine };
inline constexpr std::array kHelpers{Helper::prepare, Helper::x_quantizer, Helper::y_quantizer,
                                     Helper::combine};

/// The rows that the combine adds up for each token.
inline int combined_terms(const MoeProblem& problem) {
  return problem.combine == Combine::ordered ? problem.topk : 1;
}

/// Nothing if the layer does without it. It is the same for any number of tokens.
std::optional<KernelSpec> kernel_of(const MoeProblem& problem, const Hardware& hardware, Path path,
                                    Helper helper);

}  // namespace jitgemm::ops::moe
