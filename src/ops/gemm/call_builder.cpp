#include "ops/gemm/call_builder.hpp"

#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/gemm/custom.hpp"
#include "ops/gemm/rules.hpp"
#include "ops/gemm/strides.hpp"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kScaleBlock;

void check_product_shapes(const CheckedView& a, const CheckedView& b, const CheckedView& out, bool is_dual) {
  if (a.size(0) != b.size(1)) {
    refuse(
        "a has shape {0} and {1} has shape {2}, so their K is {3} and {4}; a @ b needs a [M, K] and b [K, "
        "N]{5}",
        to_string(a.shape), b.name, to_string(b.shape), a.size(0), b.size(1),
        a.size(0) == b.size(0) ? ": pass b.transposed(), which in Python is b.mT" : "");
  }
  const bool has_columns = b.size(0) == out.size(0) || (is_dual && b.size(0) == 1);
  if (out.size(1) != a.size(1) || !has_columns) {
    refuse("out has shape {}, but a {} @ {} {} has {} rows and {} columns{}", to_string(out.shape),
           to_string(a.shape), b.name, to_string(b.shape), a.size(1), b.size(0),
           is_dual && b.size(0) == 2 * out.size(0) ? "; split() cuts a matrix that holds both weights" : "");
  }
}

/// Shapes decide, so that an operand keeps its form as M changes. With one row, a matrix and a vector along
/// it look alike, and only one with all the axes of `out` is a matrix.
Layout layout_of_custom_input(const CheckedView& input, const CheckedView& out) {
  if (input.shape.size() < 2) return Layout::per_column;
  if (input.size(0) == 1) return Layout::per_row;
  return input.size(1) == 1 && input.shape != out.shape ? Layout::per_column : Layout::row_major;
}

/// With a K of 0 they are empty, and so have arbitrary pointers and strides.
void forget_views_along_k(Call& call, const Slots& slots) {
  for (const Slot slot : slots) {
    const bool is_block_scale = !slot.is_output() && form_of(call.problem, slot).layout == Layout::blocks;
    if (slot.role == Role::a || slot.role == Role::b || is_block_scale) view_of(call, slot) = {};
  }
}

}  // namespace

CallBuilder::CallBuilder(Call& call, const Output& out, bool is_dual)
    : call_(call), problem_(call.problem), is_dual_(is_dual) {
  const CheckedView& checked = outputs_.add("out", out, 2);
  output_slots_.add(Slot{Role::out, 0});
  refuse_self_overlap(checked);
  problem_.m = static_cast<std::int32_t>(checked.size(1));
  problem_.n = static_cast<std::int32_t>(checked.size(0));
  for (std::size_t axis = 0; axis + 2 < out.shape.size(); ++axis)
    call_.batch_sizes[axis] = checked.size(axis + 2);
  problem_.out = {checked.dtype, Layout::row_major};
  call_.out = broadcast(checked, problem_.m, problem_.n);
}

void CallBuilder::group(Grouping grouping, std::int64_t groups) {
  problem_.is_grouped = true;
  problem_.grouping = grouping;
  problem_.batch = static_cast<std::int32_t>(groups);
  call_.batch_sizes[0] = groups;
}

View CallBuilder::broadcast(const CheckedView& argument, std::int64_t rows, std::int64_t columns) const {
  const auto stride = [&](std::size_t from_end, std::int64_t wanted) -> std::int64_t {
    if (argument.size(from_end) == wanted)
      return from_end >= 2 && wanted == 1 ? 0 : argument.stride(from_end);
    if (argument.size(from_end) == 1) return 0;
    refuse(
        "{} has shape {}, but its axis of size {} must have size {}, or 1 to be shared; out has shape {}{}",
        argument.name, to_string(argument.shape), argument.size(from_end), wanted, to_string(out().shape),
        problem_.is_grouped ? fmt::format(", and there are {} groups", problem_.batch) : "");
  };
  View view{argument.data, stride(1, rows), stride(0, columns), {}};
  for (std::size_t axis = 0; axis + 2 < argument.shape.size(); ++axis) {
    view.batch_strides[axis] = stride(axis + 2, call_.batch_sizes[axis]);
  }
  return view;
}

void CallBuilder::take_output(Slot slot, std::string_view name, const Output& output, std::int64_t columns) {
  const CheckedView& checked = outputs_.add(name, output, 2);
  Dims wanted = out().shape;
  wanted[wanted.size() - 1] = columns;
  if (output.shape != wanted) {
    refuse("{} has shape {}, but must have shape {}, since out has shape {}", name, to_string(output.shape),
           to_string(wanted), to_string(out().shape));
  }
  refuse_self_overlap(checked);
  refuse_overlap_with_outputs(checked, slot);
  output_slots_.add(slot);
  view_of(call_, slot) = broadcast(checked, problem_.m, columns);
  form_of(problem_, slot) = {output.dtype, Layout::row_major};
}

void CallBuilder::take_out_scale(const OutputScale& scale) {
  if (!ops::is_given(scale.values) && scale.block.empty()) return;
  if (!ops::is_given(scale.values)) refuse("out_scale has a block, but no values to write the factors to");
  if (scale.block != Dims{1, kScaleBlock}) {
    refuse("out_scale.block is {}, but must be [1, {}]; quantize() makes other blocks",
           to_string(scale.block), kScaleBlock);
  }
  check_floor("out_scale.floor", scale.floor);
  take_output({Role::out_scale, 0}, "out_scale", scale.values, ceil_div(out().size(0), kScaleBlock));
  problem_.out_scale = {.dtype = scale.values.dtype, .layout = Layout::blocks, .block = 1};
  problem_.power_of_two = scale.power_of_two;
  call_.scale_floor = scale.floor;
}

void CallBuilder::take_product_out(std::uint8_t index, const Output& out) {
  if (ops::is_given(out))
    take_output({Role::product_out, index}, names_of_product(true, index).out, out, problem_.n);
}

void CallBuilder::take_custom(const CustomEpilogue& custom) {
  if (!is_given(custom)) return;
  problem_.custom.text = checked_digest(custom);
  for (std::uint8_t index = 0; const auto& [name, output] : custom.outputs) {
    check_custom_output_type(name, output.dtype);
    take_output({Role::custom_output, index++}, name, output, problem_.n);
  }
  for (std::uint8_t index = 0; const Named<Input>& input : custom.inputs) take_custom_input(index++, input);
  for (const Named<Scalar>& scalar : custom.scalars)
    call_.custom_scalars[problem_.custom.scalars++] = scalar.value;
}

void CallBuilder::take_custom_input(std::uint8_t index, const Named<Input>& input) {
  const Slot slot{Role::custom_input, index};
  check_custom_input_type(input.name, input.value.dtype);
  const CheckedView checked(input.name, input.value, 0);
  const Layout layout = layout_of_custom_input(checked, out());
  if (layout == Layout::row_major) {
    take_input(slot, checked, layout, problem_.m, problem_.n);
  } else {
    take_vector(slot, checked, layout);
  }
}

void CallBuilder::refuse_overlap_with_outputs(const CheckedView& input, Slot slot) const {
  for (std::size_t i = 0; const Slot output_slot : output_slots_.all()) {
    const CheckedView& output = outputs_.all()[i++];
    if (!slot.may_be(output_slot) || !same_elements(input, output)) refuse_overlap(output, input);
  }
}

void CallBuilder::take_input(Slot slot, const CheckedView& input, Layout layout, std::int64_t rows,
                             std::int64_t columns) {
  view_of(call_, slot) = broadcast(input, rows, columns);
  form_of(problem_, slot) = {input.dtype, layout};
  refuse_overlap_with_outputs(input, slot);
}

void CallBuilder::take_vector(Slot slot, const CheckedView& vector, Layout layout) {
  const bool per_row = layout == Layout::per_row;
  if (vector.size(per_row ? 0 : 1) != 1) {
    refuse(
        "{} has shape {}, but must be a vector: [{}, 1] for the rows (bias or a_scale) or [{}] for the "
        "columns (bias or b_scale). {}",
        vector.name, to_string(vector.shape), problem_.m, problem_.n,
        slot.role == Role::bias
            ? fmt::format("A matrix is added as {}", names_of_product(is_dual_, slot.index).c)
            : "Block scales need their `block`");
  }
  take_input(slot, vector, layout, per_row ? problem_.m : 1, per_row ? 1 : problem_.n);
  View& view = view_of(call_, slot);
  (per_row ? view.column_stride : view.row_stride) = 0;
}

void CallBuilder::take_scale(Slot slot, std::string_view name, const Scale& scale,
                             const CheckedView& operand) {
  if (!ops::is_given(scale.values)) {
    if (!scale.block.empty()) refuse("{} has a block, but no values", name);
    return;
  }
  const bool of_a = slot.role == Role::a_scale;
  const CheckedView values(name, scale.values, scale.block.empty() ? 0 : 2);
  if (scale.block.empty()) {
    take_vector(slot, values, of_a ? Layout::per_row : Layout::per_column);
    return;
  }
  if (scale.block.size() != 2 || scale.block[of_a ? 1 : 0] != kScaleBlock) {
    refuse("{}.block is {}, but must have two sizes, with {} along K, such as {}", name,
           to_string(scale.block), kScaleBlock, of_a ? "[1, 128]" : "[128, 128] or [128, 1]");
  }
  const std::uint8_t across = checked_block(name, scale.block[of_a ? 0 : 1]);
  // Both sizes are powers of two, and a division would show in a warm call.
  const auto blocks = [&](std::size_t axis) {
    return (operand.size(1 - axis) + scale.block[axis] - 1) >>
           std::countr_zero(static_cast<std::uint64_t>(scale.block[axis]));
  };
  const std::int64_t rows = blocks(0);
  const std::int64_t columns = blocks(1);
  if (values.size(1) != rows || values.size(0) != columns) {
    refuse(
        "{} has shape {}, but {} {} has [{}, {}] blocks of {}{}", name, to_string(values.shape), operand.name,
        to_string(operand.shape), rows, columns, to_string(scale.block),
        values.size(0) == rows && values.size(1) == columns ? "; transpose the scale with its operand" : "");
  }
  take_input(slot, values, Layout::blocks, rows, columns);
  form_of(problem_, slot).block = across;
  if (!of_a && columns == 1) view_of(call_, slot).column_stride = 0;  // One column of B may stand for all.
}

void CallBuilder::take_a(const CheckedView& a, const Scale& scale) {
  problem_.k = static_cast<std::int32_t>(a.size(0));
  take_input({Role::a, 0}, a, Layout::row_major, a.size(1), problem_.k);
  take_scale({Role::a_scale, 0}, "a_scale", scale, a);
}

void CallBuilder::take_product(std::uint8_t index, const CheckedView& a, const ProductArguments& product) {
  const ProductNames& names = names_of_product(is_dual_, index);
  const CheckedView b(names.b, product.b, 2);
  check_product_shapes(a, b, out(), is_dual_);
  take_input({Role::b, index}, b, b.size(0) == problem_.n ? Layout::column_major : Layout::strided, a.size(0),
             problem_.n);
  take_scale({Role::b_scale, index}, names.b_scale, product.b_scale, b);

  ProductCall& factors = call_.products[index];
  factors.alpha = product.alpha;
  problem_.products[index].has_alpha = product.alpha.device != nullptr || product.alpha.value != 1;
  factors.beta = product.beta.value_or(ops::is_given(product.c) ? 1 : 0);
  if (factors.beta.device != nullptr || factors.beta.value != 0) {
    if (!ops::is_given(product.c)) {
      refuse("{} is not 0, but there is no {}; to add to the output, pass it as c too", names.beta, names.c);
    }
    take_input({Role::c, index}, {names.c, product.c, 1}, Layout::row_major, problem_.m, problem_.n);
  }
  if (ops::is_given(product.bias)) {
    const CheckedView bias(names.bias, product.bias, 1);
    const bool per_row =
        bias.shape.size() >= 2 && bias.size(0) == 1 && (bias.size(1) != 1 || problem_.n != 1);
    take_vector({Role::bias, index}, bias, per_row ? Layout::per_row : Layout::per_column);
  }
}

void CallBuilder::finish(const Options& options, Sizes usual) {
  if (!out().is_empty()) {
    const Slots slots(problem_);
    if (problem_.k == 0) forget_views_along_k(call_, slots);
    if (!problem_.is_grouped && out().shape.size() > 2) simplify_batch(call_, slots, out().shape);
    classify_matrices(call_, slots);
  } else if (!problem_.is_grouped) {
    problem_.batch = problem_.a_batch = problem_.b_batch = problem_.m > 0 && problem_.n > 0 ? 0 : 1;
  }

  problem_.max_sms = options.max_sms;
  problem_.math = options.math;
  problem_.engine = options.engine;
  problem_.specialize = options.specialize.value_or(usual);
  problem_.batch_invariant = options.batch_invariant;
  problem_.constant_weights = options.constant_weights;
  problem_.dependent_launch = options.dependent_launch;
  problem_.fast_accumulation = options.fast_accumulation;
  if (!options.config.empty()) problem_.config.pin(options.config);
  check_and_normalize(problem_);
}

}  // namespace jitgemm::ops::gemm
