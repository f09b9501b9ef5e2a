#pragma once

#include "params/geometry.cuh"
#include "params/view.cuh"

namespace jitgemm::kernels {

/// One stage's worth of left or right in shared memory: `kItsRows` rows by `kItsSlabs` slabs of depth.
/// params/geometry.cuh says how slabs are laid out.
template <class OperandForm, int kItsRows, int kItsSlabs>
struct OperandTile {
  using Form = OperandForm;
  using Element = typename Form::Element;

  static constexpr int kRows = kItsRows;
  static constexpr int kSlabs = kItsSlabs;
  static constexpr bool kDepthIsContiguous = Form::kLayout != Layout::column_major;

  static constexpr int kLineElements = kLineBytes / sizeof(Element);
  static constexpr int kSlabDepth = kLineElements;
  static constexpr int kDepth = kSlabs * kSlabDepth;

  static constexpr int kBoxLines = kDepthIsContiguous ? kRows : kSlabDepth;
  static constexpr int kBoxBytes = kBoxLines * kLineBytes;
  static constexpr int kSlabBytes = slab_bytes(kRows, kDepthIsContiguous, sizeof(Element));
  static constexpr int kBoxesPerSlab = kSlabBytes / kBoxBytes;
  static constexpr int kBytes = kSlabs * kSlabBytes;
};

}  // namespace jitgemm::kernels
