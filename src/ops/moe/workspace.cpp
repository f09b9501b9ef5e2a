#include "ops/moe/workspace.hpp"

#include <algorithm>

#include "base/math.hpp"
#include "params/moe.cuh"

namespace jitgemm::ops::moe {
namespace {

std::int64_t bytes_in(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

/// Hands out one region after another.
struct Cursor {
  std::int64_t end = 0;

  std::int64_t take(std::int64_t bytes) {
    const std::int64_t offset = end;
    end += round_up(bytes, static_cast<std::int64_t>(kWorkspaceAlignment));
    return offset;
  }

  Workspace::Matrix take(std::int64_t rows, std::int64_t columns, DType dtype) {
    const std::int64_t step =
        std::max<std::int64_t>(kernels::kRunSize, kernels::kChunkBytes / bytes_in(dtype));
    const std::int64_t pitch = round_up(columns, step);
    return {take(rows * pitch * bytes_in(dtype)), pitch};
  }
};

}  // namespace

Workspace::Workspace(const MoeProblem& problem, Path path, PerProduct<std::size_t> product_bytes) {
  const std::int64_t slots = problem.slots();
  const DType quantized = problem.w1.b.dtype;
  const auto blocks_in = [](std::int64_t length) { return ceil_div(length, kernels::kScaleBlock); };
  Cursor cursor;
  if (path == Path::sorted) {
    for (std::int64_t* vector : {&slot_rows, &row_tokens, &row_weights})
      *vector = cursor.take(1, slots, DType::i32).offset;
    // The sort writes a table into each.
    for (const std::size_t i : {kFirst, kSecond})
      products[i] = cursor.take(static_cast<std::int64_t>(product_bytes[i]));
  } else {
    products.fill(cursor.take(static_cast<std::int64_t>(std::ranges::max(product_bytes))));
  }

  const DType y_type = result_type(problem, kFirst);
  y = cursor.take(slots, problem.inter, y_type);
  y_read = {y.offset, y.pitch * bytes_in(y_type) / bytes_in(quantized)};
  if (problem.is_quantized()) {
    x_scales = problem.quantizes_x_in_blocks()
                   ? cursor.take(problem.tokens, blocks_in(problem.hidden), DType::f32)
                   : cursor.take(1, slots, DType::f32);
    // If y has a quantiser of its own, the tokens are dead before that writes its scales.
    Cursor over_tokens = cursor;
    if (!smooths_tokens(problem) && !reads_callers_x(problem))
      x = cursor.take(problem.tokens, problem.hidden, quantized);
    y_scales = (first_product_quantizes(problem) ? cursor : over_tokens)
                   .take(problem.has_block_scales() ? blocks_in(problem.inter) : 1, slots, DType::f32);
    cursor.end = std::max(cursor.end, over_tokens.end);
  }

  // Smoothed tokens are as many as the results, and dead before the first of those is written.
  Cursor before_results = cursor;
  if (smooths_tokens(problem)) x = before_results.take(slots, problem.hidden, quantized);
  if (problem.combine != Combine::atomic) {
    results = cursor.take(problem.combine == Combine::ordered ? slots : problem.tokens, problem.hidden,
                          result_type(problem, kSecond));
  }
  bytes = static_cast<std::size_t>(std::max(cursor.end, before_results.end));
}

}  // namespace jitgemm::ops::moe
