#include "ops/gemm/call.hpp"

#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kChunkBytes;
using kernels::kMaxBatchAxes;

template <class SomeCall>
auto all_views(SomeCall& call) {
  auto& product = call.products[0];
  return std::array{&call.a,       &product.b,    &call.out,       &product.c,
                    &product.bias, &call.a_scale, &product.b_scale};
}

/// The argument as a stack of [rows, columns] matrices with the leading axes of `out`.
View broadcast(const CheckedView& argument, std::int64_t rows, std::int64_t columns, const CheckedView& out) {
  const auto stride = [&](std::size_t from_end, std::int64_t wanted) -> std::int64_t {
    if (argument.size(from_end) == wanted)
      return from_end >= 2 && wanted == 1 ? 0 : argument.stride(from_end);
    if (argument.size(from_end) == 1) return 0;
    refuse("{} has shape {}, but its axis of size {} must have size {}, or 1 to be shared; out has shape {}",
           argument.name, to_string(argument.shape), argument.size(from_end), wanted, to_string(out.shape));
  };
  View view{argument.data, stride(1, rows), stride(0, columns), {}};
  for (std::size_t axis = 0; axis + 2 < std::max(argument.shape.size(), out.shape.size()); ++axis) {
    view.batch_strides[axis] = stride(axis + 2, out.size(axis + 2));
  }
  return view;
}

void check_product_shapes(const CheckedView& a, const CheckedView& b, const CheckedView& out) {
  if (a.size(0) != b.size(1)) {
    refuse("a has shape {} and b has shape {}, so their K is {} and {}; a @ b needs a [M, K] and b [K, N]{}",
           to_string(a.shape), to_string(b.shape), a.size(0), b.size(1),
           a.size(0) == b.size(0) ? ": pass b.transposed()" : "");
  }
  if (out.size(1) != a.size(1) || out.size(0) != b.size(0)) {
    refuse("out has shape {}, but a {} @ b {} has {} rows and {} columns", to_string(out.shape),
           to_string(a.shape), to_string(b.shape), a.size(1), b.size(0));
  }
  if (a.dtype != b.dtype) {
    refuse("a is {} and b is {}, but they must have one type", name_of(a.dtype), name_of(b.dtype));
  }
}

void take_c(Call& call, const Epilogue& epilogue, const CheckedView& out) {
  call.products[0].beta = epilogue.beta.value_or(is_given(epilogue.c) ? 1 : 0);
  if (call.products[0].beta.device == nullptr && call.products[0].beta.value == 0) return;
  if (!is_given(epilogue.c)) {
    refuse("epilogue.beta is not 0, but there is no epilogue.c; to add to the output, pass it as c too");
  }
  const CheckedView c("epilogue.c", epilogue.c, 1);
  call.products[0].c = broadcast(c, out.size(1), out.size(0), out);
  if (!same_elements(c, out)) refuse_overlap(out, c);
  call.problem.products[0].c = {c.dtype, Layout::strided};
}

/// Takes a vector along the rows or the columns of the output.
void take_vector(View& view, Form& form, const CheckedView& vector, Layout layout, const CheckedView& out) {
  const bool per_row = layout == Layout::per_row;
  if (vector.size(per_row ? 0 : 1) != 1) {
    refuse(
        "{} has shape {}, but must be a vector: [{}, 1] for the rows (bias or a_scale) or [{}] for the "
        "columns "
        "(bias or b_scale). A matrix is added as epilogue.c",
        vector.name, to_string(vector.shape), out.size(1), out.size(0));
  }
  view = broadcast(vector, per_row ? out.size(1) : 1, per_row ? 1 : out.size(0), out);
  (per_row ? view.column_stride : view.row_stride) = 0;
  refuse_overlap(out, vector);
  form = {vector.dtype, layout};
}

void take_vectors(Call& call, const Gemm& operation, const CheckedView& out) {
  GemmProblem& problem = call.problem;
  if (is_given(operation.epilogue.bias)) {
    const CheckedView bias("epilogue.bias", operation.epilogue.bias, 1);
    const bool per_row =
        bias.shape.size() >= 2 && bias.size(0) == 1 && (bias.size(1) != 1 || out.size(0) != 1);
    take_vector(call.products[0].bias, problem.products[0].bias, bias,
                per_row ? Layout::per_row : Layout::per_column, out);
  }
  if (is_given(operation.a_scale.values)) {
    take_vector(call.a_scale, problem.a_scale, {"a_scale", operation.a_scale.values, 0}, Layout::per_row,
                out);
  }
  if (is_given(operation.b_scale.values)) {
    take_vector(call.products[0].b_scale, problem.products[0].b_scale,
                {"b_scale", operation.b_scale.values, 0}, Layout::per_column, out);
  }
}

/// Whether the matrices along a batch axis share B, and lie so that they form one taller matrix.
bool folds_into_rows(const Call& call, std::size_t axis) {
  const GemmProblem& problem = call.problem;
  if (call.batch_sizes[axis] * problem.m > kMaxSize) return false;
  if (call.products[0].b.batch_strides[axis] != 0 || call.products[0].b_scale.batch_strides[axis] != 0)
    return false;
  if (problem.products[0].bias.layout == Layout::per_column && call.products[0].bias.batch_strides[axis] != 0)
    return false;
  if (problem.m == 1) return call.a.batch_strides[axis] != 0;
  for (const View* view : {&call.a, &call.out, &call.products[0].c, &call.products[0].bias, &call.a_scale}) {
    if (view->batch_strides[axis] != view->row_stride * problem.m) return false;
  }
  return true;
}

bool continues_axis(const Call& call, std::size_t inner, std::size_t outer) {
  for (auto* view : all_views(call)) {
    const auto& strides = view->batch_strides;
    if (strides[outer] != strides[inner] * call.batch_sizes[inner]) return false;
  }
  return true;
}

/// Folds batch axes into M, or into each other, wherever the strides allow, and counts the matrices.
void simplify_batch(Call& call, const CheckedView& out) {
  GemmProblem& problem = call.problem;
  std::int64_t batch = 1;
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis + 2 < out.shape.size(); ++axis) {
    const std::int64_t size = call.batch_sizes[axis] = out.size(axis + 2);
    if (size == 1) continue;
    if (folds_into_rows(call, axis)) {
      if (problem.m == 1) {
        for (View* view : {&call.a, &call.out, &call.products[0].c, &call.products[0].bias, &call.a_scale}) {
          view->row_stride = view->batch_strides[axis];
        }
      }
      problem.m *= static_cast<std::int32_t>(size);
      continue;
    }
    if (batch *= size; batch > kMaxSize) {
      refuse("out has shape {}, but a batch holds at most {} matrices; split the call", to_string(out.shape),
             kMaxSize);
    }
    if (call.a.batch_strides[axis] != 0) problem.a_batch *= static_cast<std::int32_t>(size);
    if (call.products[0].b.batch_strides[axis] != 0) problem.b_batch *= static_cast<std::int32_t>(size);
    if (kept > 0 && continues_axis(call, kept - 1, axis)) {
      call.batch_sizes[kept - 1] *= size;
      continue;
    }
    call.batch_sizes[kept] = size;
    for (auto* view : all_views(call)) view->batch_strides[kept] = view->batch_strides[axis];
    ++kept;
  }
  for (std::size_t axis = kept; axis < kMaxBatchAxes; ++axis) {
    call.batch_sizes[axis] = 1;
    for (auto* view : all_views(call)) view->batch_strides[axis] = 0;
  }
  problem.batch = static_cast<std::int32_t>(batch);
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

/// Reads the layout and the alignment off the strides. A contiguous vector has both layouts, and takes
/// `usual`.
void classify(Form& form, const Call& call, View& view, std::int64_t rows, std::int64_t columns,
              Layout usual) {
  const bool row_major = view.column_stride == 1 && (view.row_stride != 1 || usual == Layout::row_major);
  if (!row_major && view.row_stride != 1) {
    form.layout = Layout::strided;
    return;
  }
  form.layout = row_major ? Layout::row_major : Layout::column_major;
  const std::int64_t length = row_major ? columns : rows;
  const std::int64_t lines = row_major ? rows : columns;
  std::int64_t& pitch = row_major ? view.row_stride : view.column_stride;
  form.aligned = fits_tensor_map(call, view, form.dtype, lines, length, pitch);
  // A lone line is aligned whatever its pitch, but even a copy of nothing from the next needs an aligned
  // address.
  if (form.aligned && lines == 1) pitch = 0;
  // Unaligned lines of one element in the other layout would read as a contiguous vector in a problem file.
  if (form.layout != usual && length == 1 && !form.aligned) form.layout = Layout::strided;
}

}  // namespace

std::int64_t common_batch_stride(const View& view) {
  std::int64_t common = view.batch_strides[0];
  for (std::size_t axis = 1; axis < kMaxBatchAxes; ++axis)
    common = std::gcd(common, view.batch_strides[axis]);
  return common;
}

Call analyze(const Gemm& operation, const Options& options) {
  const Input out_view = operation.out;
  const CheckedView a("a", operation.a, 2);
  const CheckedView b("b", operation.b, 2);
  const CheckedView out("out", out_view, 2);
  check_product_shapes(a, b, out);
  refuse_self_overlap(out);
  refuse_overlap(out, a);
  refuse_overlap(out, b);

  Call call;
  GemmProblem& problem = call.problem;
  problem.m = static_cast<std::int32_t>(out.size(1));
  problem.n = static_cast<std::int32_t>(out.size(0));
  problem.k = static_cast<std::int32_t>(a.size(0));
  problem.a = {a.dtype, Layout::row_major};
  problem.products[0].b = {b.dtype, Layout::column_major};
  problem.out = {out.dtype, Layout::row_major};
  call.a = broadcast(a, problem.m, problem.k, out);
  call.products[0].b = broadcast(b, problem.k, problem.n, out);
  call.out = broadcast(out, problem.m, problem.n, out);
  call.products[0].alpha = operation.epilogue.alpha;
  problem.products[0].has_alpha =
      call.products[0].alpha.device != nullptr || call.products[0].alpha.value != 1;
  take_c(call, operation.epilogue, out);
  take_vectors(call, operation, out);

  if (out.is_empty()) {
    problem.batch = problem.a_batch = problem.b_batch = problem.m > 0 && problem.n > 0 ? 0 : 1;
  } else {
    if (problem.k == 0) call.a = call.products[0].b = {};  // Empty views have arbitrary strides.
    simplify_batch(call, out);
    classify(problem.a, call, call.a, problem.m, problem.k, Layout::row_major);
    classify(problem.products[0].b, call, call.products[0].b, problem.k, problem.n, Layout::column_major);
    classify(problem.out, call, call.out, problem.m, problem.n, Layout::row_major);
    if (problem.products[0].c.present())
      classify(problem.products[0].c, call, call.products[0].c, problem.m, problem.n, Layout::row_major);
  }

  const bool one_b = b.shape.size() == 2;
  problem.activation = operation.epilogue.activation;
  problem.max_sms = options.max_sms;
  problem.math = options.math;
  problem.engine = options.engine;
  problem.specialize = options.specialize.value_or(Sizes{.n = one_b, .k = one_b});
  problem.batch_invariant = options.batch_invariant;
  problem.constant_weights = options.constant_weights;
  problem.dependent_launch = options.dependent_launch;
  if (!options.config.empty()) problem.pin(options.config);
  check_and_normalize(problem);
  return call;
}

}  // namespace jitgemm::ops::gemm
