// The text of a custom epilogue: its rules, and the digest that stands for it in a problem.
#pragma once

#include <memory>
#include <string_view>

#include <jitgemm/epilogue.hpp>

#include "ops/gemm/problem.hpp"

namespace jitgemm::ops::gemm {

inline constexpr std::size_t kMaxCustomCodeBytes = 65536;
inline constexpr std::size_t kMaxCustomNameLength = 63;

inline bool is_given(const CustomEpilogue& custom) {
  return !custom.code.empty() || !custom.inputs.empty() || !custom.scalars.empty() || !custom.outputs.empty();
}

/// Refuses blank code, too many operands, and names that the code could not use. They allocate nothing.
Digest checked_digest(const CustomEpilogue& custom);
Digest checked_digest(const CustomText& text);

/// Refuses a type that the code cannot see as a float, or that a float cannot be stored in.
void check_custom_input_type(std::string_view name, DType dtype);
void check_custom_output_type(std::string_view name, DType dtype);

/// A call's problem, with the text that planning it needs.
GemmProblem with_text(GemmProblem problem, const CustomEpilogue& custom);

}  // namespace jitgemm::ops::gemm
