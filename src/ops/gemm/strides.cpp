#include "ops/gemm/strides.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "ops/gemm/matrix.hpp"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kChunkBytes;
using kernels::kMaxBatchAxes;

/// Whether the tensor has something for each row of the output.
bool goes_with_rows(const GemmKey& problem, Slot slot) {
  return slot.role != Role::b && slot.role != Role::b_scale &&
         form_of(problem, slot).layout != Layout::per_column;
}

/// Whether the matrices along a batch axis share B, and lie so that they form one taller matrix.
bool folds_into_rows(const Call& call, const Slots& slots, std::size_t axis) {
  const GemmProblem& problem = call.problem;
  // Custom code sees the row and the batch, and a block of several rows might straddle two matrices.
  if (problem.custom.text != Digest{} || problem.a_scale.block > 1) return false;
  if (call.batch_sizes[axis] * problem.m > kMaxSize) return false;
  if (problem.m == 1 && call.a.batch_strides[axis] == 0) return false;
  return std::ranges::all_of(slots, [&](Slot slot) {
    const View& view = view_of(call, slot);
    if (!goes_with_rows(problem, slot)) return view.batch_strides[axis] == 0;
    return problem.m == 1 || view.batch_strides[axis] == view.row_stride * problem.m;
  });
}

void fold_into_rows(Call& call, const Slots& slots, std::size_t axis) {
  for (const Slot slot : slots) {
    View& view = view_of(call, slot);
    if (call.problem.m == 1 && goes_with_rows(call.problem, slot)) view.row_stride = view.batch_strides[axis];
  }
  call.problem.m *= static_cast<std::int32_t>(call.batch_sizes[axis]);
}

bool continues_axis(const Call& call, const Slots& slots, std::size_t inner, std::size_t outer) {
  return std::ranges::all_of(slots, [&](Slot slot) {
    const auto& strides = view_of(call, slot).batch_strides;
    return strides[outer] == strides[inner] * call.batch_sizes[inner];
  });
}

/// Whether one tensor map can describe every matrix of the view.
bool fits_tensor_map(const Call& call, const View& view, DType dtype, std::int64_t lines, std::int64_t length,
                     std::int64_t pitch) {
  constexpr std::int64_t kMaxStrideBytes = std::int64_t{1} << 40;
  const auto bytes = static_cast<std::int64_t>(size_of(dtype));
  const auto is_sound = [&](std::int64_t stride) {
    return stride >= 0 && stride * bytes < kMaxStrideBytes && stride * bytes % kChunkBytes == 0;
  };
  if (reinterpret_cast<std::uintptr_t>(view.data) % kChunkBytes != 0) return false;
  if (lines > 1 && (pitch < length || !is_sound(pitch))) return false;
  if (call.problem.batch == 1) return true;

  std::int64_t last_matrix = 0;
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) {
    if (!is_sound(view.batch_strides[axis])) return false;
    last_matrix += view.batch_strides[axis] * (call.batch_sizes[axis] - 1);
  }
  return last_matrix == 0 || last_matrix / common_batch_stride(view) < kMaxSize;
}

/// A contiguous vector has both layouts, and takes the usual one.
void classify(Form& form, const Call& call, View& view, const Matrix& matrix) {
  const bool row_major =
      view.column_stride == 1 && (view.row_stride != 1 || matrix.usual == Layout::row_major);
  if (!row_major && view.row_stride != 1) {
    form.layout = Layout::strided;
    return;
  }
  form.layout = row_major ? Layout::row_major : Layout::column_major;
  const std::int64_t length = matrix.length(form);
  const std::int64_t lines = matrix.lines(form);
  std::int64_t& pitch = row_major ? view.row_stride : view.column_stride;
  form.aligned = fits_tensor_map(call, view, form.dtype, lines, length, pitch);
  // A lone line is aligned whatever its pitch, but even a copy of nothing from the next needs an aligned
  // address.
  if (form.aligned && lines == 1) pitch = 0;
  // Unaligned lines of one element in the other layout would read as a contiguous vector in a problem file.
  if (form.layout != matrix.usual && length == 1 && !form.aligned) form.layout = Layout::strided;
}

}  // namespace

std::int64_t common_batch_stride(const View& view) {
  std::int64_t common = view.batch_strides[0];
  for (std::size_t axis = 1; axis < kMaxBatchAxes; ++axis)
    common = std::gcd(common, view.batch_strides[axis]);
  return common;
}

void simplify_batch(Call& call, const Slots& slots, const Dims& out) {
  GemmProblem& problem = call.problem;
  std::int64_t batch = 1;
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < kMaxBatchAxes; ++axis) {
    const std::int64_t size = call.batch_sizes[axis];
    if (size == 1) continue;
    if (folds_into_rows(call, slots, axis)) {
      fold_into_rows(call, slots, axis);
      continue;
    }
    if (batch *= size; batch > kMaxSize) {
      refuse("out has shape {}, but a batch holds at most {} matrices; split the call", to_string(out),
             kMaxSize);
    }
    if (call.a.batch_strides[axis] != 0) problem.a_batch *= static_cast<std::int32_t>(size);
    if (call.products[0].b.batch_strides[axis] != 0 || call.products[1].b.batch_strides[axis] != 0)
      problem.b_batch *= static_cast<std::int32_t>(size);
    if (kept > 0 && continues_axis(call, slots, kept - 1, axis)) {
      call.batch_sizes[kept - 1] *= size;
      continue;
    }
    call.batch_sizes[kept] = size;
    for (const Slot slot : slots) {
      auto& strides = view_of(call, slot).batch_strides;
      strides[kept] = strides[axis];
    }
    ++kept;
  }
  std::fill(call.batch_sizes.begin() + kept, call.batch_sizes.end(), 1);
  for (const Slot slot : slots) {
    auto& strides = view_of(call, slot).batch_strides;
    std::fill(strides + kept, strides + kMaxBatchAxes, 0);
  }
  problem.batch = static_cast<std::int32_t>(batch);
}

void classify_matrices(Call& call, const Slots& slots) {
  for (const Slot slot : slots) {
    Form& form = form_of(call.problem, slot);
    if (has_lines(form)) classify(form, call, view_of(call, slot), matrix_of(call.problem, slot));
  }
}

}  // namespace jitgemm::ops::gemm
