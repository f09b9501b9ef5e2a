#include "ops/gemm/call.hpp"

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/gemm/call_builder.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// Takes all that a Gemm and a GroupedGemm have in common.
template <class Operation>
void take_one_product(CallBuilder& builder, Call& call, const Operation& operation) {
  const Epilogue& epilogue = operation.epilogue;
  const CheckedView a("a", operation.a, 2);
  builder.take_out_scale(operation.out_scale);
  builder.take_custom(epilogue.custom);
  builder.take_product(
      0, a, {operation.b, operation.b_scale, epilogue.alpha, epilogue.beta, epilogue.c, epilogue.bias});
  builder.take_a(a, operation.a_scale);
  call.problem.activation = epilogue.activation;
}

/// The number of groups, as the matrices' shapes give it.
std::int64_t count_groups(const GroupedGemm& operation) {
  const Dims& a = operation.a.shape;
  const Dims& b = operation.b.shape;
  const Dims& out = operation.out.shape;
  const auto require = [&](bool holds, const char* shapes) {
    if (holds) return;
    refuse("a, b and out have shapes {}, {} and {}, but Grouping::{}", to_string(a), to_string(b),
           to_string(out), shapes);
  };
  switch (operation.grouping) {
    case Grouping::ids:
    case Grouping::offsets:
      require(a.size() == 2 && b.size() == 3 && out.size() == 2,
              "ids and offsets need a [M, K], b [G, K, N] and out [M, N]");
      return b[0];
    case Grouping::counts:
      require(a.size() <= 3 && b.size() <= 3 && out.size() == 3,
              "counts needs a [G, M, K], b [G, K, N] and out [G, M, N]");
      return out[0];
    case Grouping::depth:
      require(a.size() == 2 && b.size() == 2 && out.size() == 3,
              "depth needs a [M, K], b [K, N] and out [G, M, N]");
      return out[0];
  }
  refuse("{} is not a value of jitgemm::Grouping", static_cast<int>(operation.grouping));
}

Groups checked_groups(const CheckedView& groups, const GemmKey& problem) {
  if (groups.dtype != DType::i32) refuse("groups is {}, but must be i32", name_of(groups.dtype));
  const std::int64_t size = groups.size(0);
  const auto require = [&](bool holds, const char* what, std::int64_t count) {
    if (holds && groups.shape.size() == 1) return;
    refuse("groups has shape {}, but must have shape [{}], with {}", to_string(groups.shape), count, what);
  };
  bool has_start = false;
  if (problem.grouping == Grouping::ids) {
    require(size == problem.m, "the group of each row", problem.m);
  } else if (problem.grouping == Grouping::counts) {
    require(size == problem.batch, "the rows of each group", problem.batch);
  } else {
    has_start = size - 1 == problem.batch;
    require(size == problem.batch || has_start, "the end of each group, or one more with the first start",
            problem.batch);
  }
  return {static_cast<const std::int32_t*>(groups.data), groups.stride(0), has_start};
}

/// Block scales lie as their operand does, so where the groups share one they share its scales.
void refuse_block_scales_for_each_group(const Call& call) {
  const GemmKey& problem = call.problem;
  const auto check = [](const char* operand, const Form& form, const View& view) {
    if (form.layout == Layout::blocks && view.batch_strides[0] != 0) {
      refuse("{0}_scale has an axis for the groups, but {0} has none; give its blocks two axes", operand);
    }
  };
  if (problem.grouping != Grouping::counts) check("a", problem.a_scale, call.a_scale);
  if (problem.groups_depth()) check("b", problem.products[0].b_scale, call.products[0].b_scale);
}

}  // namespace

Call analyze(const Gemm& operation, const Options& options) {
  Call call;
  CallBuilder builder(call, operation.out, false);
  take_one_product(builder, call, operation);
  const bool one_b = operation.b.shape.size() == 2;
  builder.finish(options, {.n = one_b, .k = one_b});
  return call;
}

Call analyze(const GroupedGemm& operation, const Options& options) {
  Call call;
  CallBuilder builder(call, operation.out, false);
  builder.group(operation.grouping, count_groups(operation));
  take_one_product(builder, call, operation);
  refuse_block_scales_for_each_group(call);
  const CheckedView groups("groups", operation.groups, 1);
  builder.refuse_overlap_with_outputs(groups);
  call.groups = checked_groups(groups, call.problem);
  call.problem.alignment = operation.alignment;
  call.problem.expected_rows = operation.expected_rows;
  const bool along_k = call.problem.groups_depth();
  builder.finish(options, {.m = along_k, .n = true, .k = !along_k});
  return call;
}

Call analyze(const DualGemm& operation, const Options& options) {
  Call call;
  CallBuilder builder(call, operation.out, true);
  const CheckedView a("a", operation.a, 2);
  builder.take_out_scale(operation.out_scale);
  builder.take_product_out(0, operation.gate.out);
  builder.take_product_out(1, operation.up.out);
  builder.take_custom(operation.custom);
  for (std::uint8_t index = 0; const Branch* branch : {&operation.gate, &operation.up}) {
    builder.take_product(index++, a,
                         {branch->b, branch->b_scale, branch->alpha, branch->beta, branch->c, branch->bias});
  }
  builder.take_a(a, operation.a_scale);
  if (operation.clamp) {
    check_clamp(*operation.clamp);
    call.clamp = *operation.clamp;
  }
  call.problem.activation = operation.activation;
  call.problem.clamps = operation.clamp.has_value();
  call.problem.rounds_products = operation.round_products;
  const bool one_b = operation.gate.b.shape.size() == 2 && operation.up.b.shape.size() == 2;
  builder.finish(options, {.n = one_b, .k = one_b});
  return call;
}

}  // namespace jitgemm::ops::gemm
