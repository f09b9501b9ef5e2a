// The function that a kernel's epilogue applies to each element: its operands, and its source.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/gemm/problem.hpp"

namespace jitgemm::ops::gemm {

struct Design;

struct FormulaOperand {
  enum class Role : std::uint8_t {
    a_scale,
    b_scale,
    alpha,
    beta,
    c,
    bias,
    product_out,
    clamp_limit,
    clamp_alpha,
    clamp_beta,
    custom_input,
    custom_scalar,
    custom_output,
  };

  Role role;
  std::uint8_t index = 0;  ///< Of its product, or among the custom operands of its kind.
  Form form = {};          ///< Absent for a scalar.

  [[nodiscard]] bool is_output() const { return role == Role::product_out || role == Role::custom_output; }
};

/// A's scale, six for each product, three for the clamp, and the custom ones.
inline constexpr int kMaxFormulaOperands =
    1 + 2 * 6 + 3 + kMaxCustomInputs + kMaxCustomScalars + kMaxCustomOutputs;

/// In the order of kernels::GemmArgument::operands.
std::vector<FormulaOperand> formula_operands(const GemmProblem& problem);

/// Whether the sums need anything but rounding before they are stored.
bool has_formula(const GemmProblem& problem);

/// Defines the struct Formula that kernels/epilogue/formula.cuh describes.
std::string formula_source(const GemmProblem& problem, const Design& design);

/// Defines the caller's own function, if there is one. It renumbers the lines, so it comes last in a file.
std::string custom_source(const GemmProblem& problem);

}  // namespace jitgemm::ops::gemm
