// How generated source spells the host's values.
#pragma once

#include <string>
#include <string_view>

#include <jitgemm/tensor.hpp>

#include "params/view.cuh"

namespace jitgemm::ops {

std::string_view spell(DType dtype);

/// A kernels::Form.
std::string spell_form(std::string_view type, kernels::Layout layout, bool aligned);

}  // namespace jitgemm::ops
