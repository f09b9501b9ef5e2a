// How generated source spells a GEMM's own values.
#pragma once

#include <array>

#include "ops/gemm/problem.hpp"
#include "ops/spelling.hpp"

namespace jitgemm::ops::gemm {

using ops::spell;

inline std::string_view spell(Activation activation) {
  constexpr std::array kFunctions{"", "relu", "relu6", "gelu", "gelu_tanh", "silu"};
  return kFunctions.at(static_cast<std::size_t>(activation));
}

inline std::string_view spell(Grouping grouping) {
  constexpr std::array kEnumerators{"ids", "offsets", "counts", "depth"};
  return kEnumerators.at(static_cast<std::size_t>(grouping));
}

/// `type` stands in for the form's own, if it is given.
inline std::string spell(const Form& form, std::string_view type = {}) {
  return spell_form(type.empty() ? spell(form.dtype) : type, form.layout, form.aligned);
}

}  // namespace jitgemm::ops::gemm
