#pragma once

#include "params/view.cuh"

namespace jitgemm::kernels {

/// A matrix's position along each batch axis. Left at zero, it folds away.
struct BatchIndex {
  std::uint32_t along[kMaxBatchAxes] = {};
  std::uint32_t number = 0;  ///< Counted over all the axes.

  JITGEMM_DEVICE static BatchIndex of(std::uint32_t matrix, const BatchShape& shape) {
    BatchIndex index{.number = matrix};
#pragma unroll
    for (int axis = 0; axis < kMaxBatchAxes - 1; ++axis) {
      const auto [outer, position] = shape.sizes[axis].divide(matrix);
      index.along[axis] = position;
      matrix = outer;
    }
    index.along[kMaxBatchAxes - 1] = matrix;
    return index;
  }

  template <class Stride>
  [[nodiscard]] JITGEMM_DEVICE Stride offset(const Stride (&strides)[kMaxBatchAxes]) const {
    Stride sum = 0;
#pragma unroll
    for (int axis = 0; axis < kMaxBatchAxes; ++axis) sum += along[axis] * strides[axis];
    return sum;
  }
};

/// Addresses in one matrix of a view, counted from a given element. Strides that the form fixes are
/// constants.
template <class Form>
class MatrixPointer {
 public:
  using Element = typename Form::Element;

  JITGEMM_DEVICE MatrixPointer(const View& view, const BatchIndex& batch, std::uint32_t row,
                               std::uint32_t column)
      : row_stride_(Form::kLayout == Layout::column_major ? 1
                    : Form::kLayout == Layout::per_column ? 0
                                                          : view.row_stride),
        column_stride_(Form::kLayout == Layout::row_major ? 1
                       : Form::kLayout == Layout::per_row ? 0
                                                          : view.column_stride),
        origin_(static_cast<Element*>(const_cast<void*>(view.data)) + batch.offset(view.batch_strides) +
                row * row_stride_ + column * column_stride_) {}

  [[nodiscard]] JITGEMM_DEVICE Element* at(int row, int column) const {
    return origin_ + row * row_stride_ + column * column_stride_;
  }

  JITGEMM_DEVICE void move(int rows, int columns) { origin_ = at(rows, columns); }

 private:
  std::int64_t row_stride_, column_stride_;
  Element* origin_;
};

}  // namespace jitgemm::kernels
