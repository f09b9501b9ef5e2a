// What a product keeps in the workspace.
#pragma once

#include "ops/gemm/design.hpp"

namespace jitgemm::ops::gemm {

/// The bytes from one line of a packed operand to the next.
std::int64_t packed_pitch(std::int64_t line_bytes);

/// Where things lie in the workspace, which starts with the table of groups if there is one.
struct WorkspaceLayout {
  std::int64_t left, right, second_right;  ///< Packed copies.
  std::int64_t partial_sums;               ///< They come last.
};

WorkspaceLayout workspace_layout(const GemmProblem& problem, const Design& design);

/// The bytes of the workspace that hold partial sums, if that many workers share tiles.
std::int64_t partial_sum_bytes(const Design& design, std::int64_t workers);

}  // namespace jitgemm::ops::gemm
