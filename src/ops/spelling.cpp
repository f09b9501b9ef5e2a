#include "ops/spelling.hpp"

#include <array>

#include <fmt/core.h>

namespace jitgemm::ops {

std::string_view spell(DType dtype) {
  constexpr std::array kTypes{"Bf16", "F16", "float", "std::int8_t", "std::int32_t", "E4m3", "E5m2", "E8m0"};
  return kTypes.at(static_cast<std::size_t>(dtype));
}

std::string spell_form(std::string_view type, kernels::Layout layout, bool aligned) {
  constexpr std::array kLayouts{"absent", "row_major", "column_major", "strided", "per_row", "per_column"};
  if (layout == kernels::Layout::absent) return "Absent";
  return fmt::format("Form<{}, Layout::{}{}>", type, kLayouts.at(static_cast<std::size_t>(layout)),
                     aligned ? ", /*aligned=*/true" : "");
}

}  // namespace jitgemm::ops
