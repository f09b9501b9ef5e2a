// The sizes of a problem's matrices, and what being aligned means for each.
#pragma once

#include <cstdint>

#include "ops/gemm/slots.hpp"

namespace jitgemm::ops::gemm {

inline bool has_lines(const Form& form) {
  return form.layout == Layout::row_major || form.layout == Layout::column_major;
}

/// Whether it is neither a vector nor a set of block scales.
inline bool is_matrix(const Form& form) { return has_lines(form) || form.layout == Layout::strided; }

struct Matrix {
  std::int64_t rows, columns, count;
  Layout usual;      ///< The layout that a contiguous vector, which has both, is said to have.
  bool whole_lines;  ///< Whether being aligned also means that lines end on a multiple of 16 bytes.

  [[nodiscard]] std::int64_t lines(const Form& form) const {
    return form.layout == Layout::row_major ? rows : columns;
  }
  [[nodiscard]] std::int64_t length(const Form& form) const {
    return form.layout == Layout::row_major ? columns : rows;
  }
  [[nodiscard]] bool lines_end_aligned(const Form& form) const {
    return length(form) * size_of(form.dtype) % kernels::kChunkBytes == 0;
  }
  [[nodiscard]] bool is_aligned_when_packed(const Form& form) const {
    return has_lines(form) && (lines_end_aligned(form) || (!whole_lines && lines(form) == 1 && count == 1));
  }
};

/// The matrix in that slot, or for scales the one that they belong to.
inline Matrix matrix_of(const GemmKey& problem, Slot slot) {
  if (slot.role == Role::a || slot.role == Role::a_scale)
    return {problem.m, problem.k, problem.a_batch, Layout::row_major, false};
  if (slot.role == Role::b || slot.role == Role::b_scale)
    return {problem.k, problem.n, problem.b_batch, Layout::column_major, false};
  return {problem.m, problem.n, problem.batch, Layout::row_major, true};
}

}  // namespace jitgemm::ops::gemm
