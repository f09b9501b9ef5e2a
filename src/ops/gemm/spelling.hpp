// How generated source spells the host's values.
#pragma once

#include <string>
#include <string_view>

#include "ops/gemm/problem.hpp"

namespace jitgemm::ops::gemm {

std::string_view spell(DType dtype);
std::string_view spell(Activation activation);
std::string_view spell(Grouping grouping);
/// `type` stands in for the form's own, if it is given.
std::string spell(const Form& form, std::string_view type = {});

}  // namespace jitgemm::ops::gemm
