#include "ops/gemm/rules.hpp"

#include <bit>

#include "base/error.hpp"
#include "ops/checks.hpp"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kScaleBlock;

bool has_epilogue(const GemmKey& problem) {
  const Product& product = problem.products[0];
  return product.has_alpha || product.c.present() || product.bias.present() || problem.a_scale.present() ||
         product.b_scale.present() || problem.activation != Activation::none ||
         problem.custom.text != Digest{};
}

void check_output_type(const GemmKey& problem) {
  const DType input = problem.a.dtype;
  const bool may_be_exact = input == DType::i8 && !problem.is_dual();
  if (problem.out.dtype == DType::i32 && may_be_exact) {
    if (has_epilogue(problem)) {
      refuse(
          "out is i32, which holds the exact product, so it takes no alpha, c, bias, scale, activation or "
          "custom epilogue; use a bf16, f16 or f32 output for those");
    }
  } else if (!is_real(problem.out.dtype) && !is_fp8(problem.out.dtype)) {
    refuse("out is {}, but a {}product of {} must be bf16, f16, f32, e4m3{}", name_of(problem.out.dtype),
           problem.is_dual() ? "dual " : "", name_of(input), may_be_exact ? ", e5m2 or i32" : " or e5m2");
  }
}

void check_type(const GemmKey& problem, Slot slot) {
  const Form& form = form_of(problem, slot);
  const DType input = problem.a.dtype;
  const auto require = [&](bool holds, const char* types) {
    if (!holds) refuse("{} is {}, but {}", argument_name(problem, slot), name_of(form.dtype), types);
  };
  switch (slot.role) {
    case Role::a:
      require(is_real(input) || is_fp8(input) || input == DType::i8,
              "inputs must be bf16, f16, f32, i8, e4m3 or e5m2");
      break;
    case Role::b:
      if (form.dtype != input && !(is_fp8(input) && is_fp8(form.dtype))) {
        refuse("a is {} and {} is {}, but they must have one type, or each one of e4m3 and e5m2",
               name_of(input), argument_name(problem, slot), name_of(form.dtype));
      }
      require(form.dtype == problem.products[0].b.dtype, "must have the type of gate.b");
      break;
    case Role::out: check_output_type(problem); break;
    case Role::c:
    case Role::bias:
    case Role::product_out: require(is_real(form.dtype), "must be bf16, f16 or f32"); break;
    case Role::a_scale:
    case Role::b_scale:
      require(is_real(form.dtype) || form.dtype == DType::e8m0, "must be bf16, f16, f32 or e8m0");
      if (form.layout == Layout::blocks && size_of(input) != 1) {
        refuse("{} has blocks, which are for e4m3, e5m2 and i8, but a is {}", argument_name(problem, slot),
               name_of(input));
      }
      break;
    case Role::out_scale:
      require(form.dtype == DType::f32 || form.dtype == DType::e8m0, "must be f32 or e8m0");
      if (!is_fp8(problem.out.dtype)) {
        refuse("out_scale is given, so out must be e4m3 or e5m2, but it is {}", name_of(problem.out.dtype));
      }
      break;
    case Role::custom_input:
    case Role::custom_output: break;  // They are checked where their names are known.
  }
}

void check_dual(const GemmKey& problem) {
  const Form& gate = problem.products[0].b_scale;
  const Form& up = problem.products[1].b_scale;
  if ((gate.layout == Layout::blocks || up.layout == Layout::blocks) && gate != up) {
    refuse(
        "gate.b_scale and up.b_scale differ, but if either has blocks, both need the same blocks and type");
  }
  if (problem.clamps && problem.custom.text != Digest{}) {
    refuse("clamp is given with a custom epilogue, which replaces the activation; clamp in its code");
  }
  // silu is the default, so it may not have been asked for.
  if (problem.custom.text != Digest{} && problem.activation != Activation::silu &&
      problem.activation != Activation::none) {
    refuse("an activation is given with a custom epilogue, which replaces it; apply it in the code");
  }
  if (problem.clamps && problem.activation != Activation::silu) {
    refuse("clamp is given, but goes only with the activation silu");
  }
}

void check_groups(const GemmKey& problem) {
  check_enum("Grouping", problem.grouping, Grouping::depth);
  for (const auto& [name, count] :
       {std::pair{"alignment", problem.alignment}, {"expected_rows", problem.expected_rows}}) {
    if (count < 0) refuse("{} is {}, but must be positive, or 0 for the default", name, count);
  }
  if (problem.groups_depth() && problem.has_block_scales() && problem.alignment % kScaleBlock != 0) {
    refuse("alignment is {}, but groups along K must start on a block of the scales; use a multiple of {}",
           problem.alignment, kScaleBlock);
  }
  if (problem.grouping == Grouping::ids && problem.batch == 0 && problem.m > 0 && problem.n > 0) {
    refuse("there are {} rows with ids, but no group for them to name; give b one matrix or more", problem.m);
  }
}

void check_batch(const GemmKey& problem) {
  if (problem.batch == 0) return;
  for (const auto& [name, count] : {std::pair{"a_batch", problem.a_batch}, {"b_batch", problem.b_batch}}) {
    if (count != problem.batch && (count <= 0 || problem.batch % count != 0)) {
      refuse("{} is {}, but must divide the batch of {}", name, count, problem.batch);
    }
  }
}

/// An input may have to be copied, so even one whose strides repeat its elements must be of a size that can
/// be.
void check_input_size(const char* name, std::int64_t matrices, std::int64_t rows, std::int64_t columns) {
  std::int64_t elements = 0;
  if (__builtin_mul_overflow(rows * columns, matrices, &elements) || elements > kMaxReach) {
    refuse("{} is {} x {} x {} elements, which no memory can hold; split the call", name, matrices, rows,
           columns);
  }
}

}  // namespace

void check_rules(const GemmKey& problem, const Slots& slots) {
  for (const Slot slot : slots) check_type(problem, slot);
  check_enum("Activation", problem.activation, Activation::silu);
  check_enum("Math", problem.math, Math::tf32x3);
  check_enum("Engine", problem.engine, Engine::simt);
  check_max_sms(problem.max_sms);
  if (problem.is_dual()) check_dual(problem);
  if (problem.is_grouped) check_groups(problem);
  check_batch(problem);
  if (!problem.is_empty()) {
    check_input_size("a", problem.a_batch, problem.m, problem.k);
    check_input_size("b", problem.b_batch, problem.k, problem.n);
  }
}

std::uint8_t checked_block(std::string_view scale, std::int64_t across) {
  if (across < 1 || across > kScaleBlock || !std::has_single_bit(static_cast<std::uint64_t>(across))) {
    refuse("the blocks of {} are {} across K, but must be a power of two from 1 to {}", scale, across,
           kScaleBlock);
  }
  return static_cast<std::uint8_t>(across);
}

std::int32_t usual_alignment(const GemmKey& problem) {
  constexpr std::int32_t kRowsWithOneId = 128;
  if (problem.grouping == Grouping::ids) return kRowsWithOneId;
  return problem.groups_depth() && problem.has_block_scales() ? kScaleBlock : 1;
}

}  // namespace jitgemm::ops::gemm
