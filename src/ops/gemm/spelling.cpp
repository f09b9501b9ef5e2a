#include "ops/gemm/spelling.hpp"

#include <initializer_list>
#include <span>

#include <fmt/core.h>

namespace jitgemm::ops::gemm {
namespace {

template <class Enum>
std::string_view pick(Enum value, std::initializer_list<std::string_view> names) {
  return std::span(names)[static_cast<std::size_t>(value)];
}

}  // namespace

std::string_view spell(DType dtype) {
  return pick(dtype, {"Bf16", "F16", "float", "std::int8_t", "std::int32_t", "E4m3", "E5m2", "E8m0"});
}

std::string_view spell(Activation activation) {
  return pick(activation, {"", "relu", "relu6", "gelu", "gelu_tanh", "silu"});
}

std::string_view spell(Grouping grouping) { return pick(grouping, {"ids", "offsets", "counts", "depth"}); }

std::string spell(const Form& form, std::string_view type) {
  if (!form.present()) return "Absent";
  return fmt::format("Form<{}, Layout::{}{}>", type.empty() ? spell(form.dtype) : type,
                     pick(form.layout, {"", "row_major", "column_major", "strided", "per_row", "per_column"}),
                     form.aligned ? ", /*aligned=*/true" : "");
}

}  // namespace jitgemm::ops::gemm
