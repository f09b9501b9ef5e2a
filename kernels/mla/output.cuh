// How a row's result is normalised and stored: in the output, or in a slot for the merge.
#pragma once

#include "mla/scheduler.cuh"
#include "tile/convert.cuh"
#include "tile/numbers.cuh"

namespace jitgemm::kernels {

/// A row that has seen no key has no reference, and subtracting minus infinity from itself would give NaN.
JITGEMM_DEVICE float finite_or_zero(float reference) { return reference == minus_infinity() ? 0 : reference; }

/// For a row whose weights add up to `total`: returns what its sums must be multiplied by, and if `writes`,
/// stores its log-sum-exp. A sink is one more score, whose value is zero.
template <class Config>
JITGEMM_DEVICE float finish_row(const AttentionOutput& output, const Row<Config>& row, std::uint32_t slot,
                                float reference, float total, bool writes) {
  const float lse = reference + ptx::fast_log2(total);
  float sink = 0;
  if (slot != kNoSlot) {
    ptx::store_global(output.slot_lse + row.in_slot(slot), lse, writes && row.exists);
  } else {
    ptx::store_global(row.template in<float>(output.lse), lse * kLnOf2,
                      writes && row.exists && output.lse.data != nullptr);
    if (output.sinks.data != nullptr)
      sink = ptx::fast_exp2(ptx::load_global(element_of<const float>(output.sinks, row.head), row.exists) *
                                kLog2OfE -
                            reference);
  }
  return total == 0 ? 0 : ptx::fast_reciprocal(total + sink);
}

/// Of 16 columns, the four that lane q of a row holds: 2q, 2q + 1, 2q + 8 and 2q + 9. A slot keeps them
/// together, so that they move in one access.
using Quad = Packet<float, 4>;
constexpr int kQuadColumns = 16;

/// `column` is the first of the quad's 16.
template <class Config>
JITGEMM_DEVICE void store_quad(typename Config::Out* row, std::int64_t stride, std::uint32_t column,
                               Quad quad, bool live) {
  using Out = typename Config::Out;
#pragma unroll
  for (int cell = 0; cell < 2; ++cell) {
    const Packet<Out, 2> pair = narrow<Out>(quad.values[2 * cell], quad.values[2 * cell + 1]);
    const std::int64_t first = std::int64_t{column} + cell * kCellSize + lane_index() % 4 * 2;
    if constexpr (Config::kAligned) {
      ptx::store_global(reinterpret_cast<Packet<Out, 2>*>(row + first), pair, live);
    } else {
      ptx::store_global(row + first * stride, pair.values[0], live);
      ptx::store_global(row + (first + 1) * stride, pair.values[1], live);
    }
  }
}

/// Stores `kQuads` quads of a row, `kStep` columns apart from `column` on. `sum(i, j)` is value j of quad i.
template <int kQuads, int kStep, class Config, class Sum>
JITGEMM_DEVICE void store_row(const AttentionOutput& output, const Row<Config>& row, std::uint32_t slot,
                              std::uint32_t column, float factor, Sum sum) {
  const auto quad = [&](int i) {
    return Quad{{sum(i, 0) * factor, sum(i, 1) * factor, sum(i, 2) * factor, sum(i, 3) * factor}};
  };
  if (slot == kNoSlot) {
    const std::int64_t stride = Config::kAligned ? 1 : output.out.strides[3];
    auto* const first = row.template in<typename Config::Out>(output.out) + column * stride;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) store_quad<Config>(first, stride, i * kStep, quad(i), row.exists);
  } else {
    float* const first =
        output.slot_values + row.in_slot(slot) * Config::kLatent + column + lane_index() % 4 * 4;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      ptx::store_global(reinterpret_cast<Quad*>(first + i * kStep), quad(i), row.exists);
      // The assembler would otherwise gather many quads ahead, for which there are no registers.
      if (i % 2 == 1) ptx::sync_warp();
    }
  }
}

}  // namespace jitgemm::kernels
