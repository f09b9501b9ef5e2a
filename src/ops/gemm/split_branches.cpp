// Views of the two halves of a matrix that holds both weights of a dual product.
#include <cstdint>
#include <string_view>

#include <jitgemm/dual_gemm.hpp>

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/gemm/rules.hpp"
#include "ops/views.hpp"

namespace jitgemm {
namespace {

/// Cuts the last axis of `gate`, which has `columns`, and gives its other half to `up`. Both start as copies.
template <class View>
void cut(std::string_view name, View& gate, View& up, std::int64_t columns, Pairing pairing,
         bool may_be_shared) {
  if (!ops::is_given(gate)) return;
  const ops::CheckedView both(name, gate, 0);
  if (may_be_shared && both.size(0) == 1) return;
  if (both.size(0) != columns) {
    refuse("split() got {} with shape {}, but its last axis must have size {}{}", name,
           ops::to_string(gate.shape), columns, may_be_shared ? ", or 1 to be shared" : "");
  }
  const std::size_t last = gate.shape.size() - 1;
  const std::int64_t half = columns / 2;
  gate.strides = both.strides;
  std::int64_t offset = 0;
  if (!both.is_empty()) {  // An empty view's pointer and strides may be anything.
    offset = both.stride(0) * both.element_bytes * (pairing == Pairing::stacked ? half : 1);
    if (pairing == Pairing::interleaved) gate.strides[last] *= 2;
  }
  gate.shape[last] = half;
  up = gate;
  up.data = const_cast<char*>(static_cast<const char*>(gate.data)) + offset;
}

void cut_scales(Scale& gate, Scale& up, std::int64_t columns, Pairing pairing) {
  if (gate.block.empty()) {
    cut("b_scale", gate.values, up.values, columns, pairing, true);
    return;
  }
  if (gate.block.size() != 2) {
    refuse("split() got b_scale.block {}, but a block has two sizes", ops::to_string(gate.block));
  }
  const int across = ops::gemm::checked_block("b_scale", gate.block[1]);
  if (pairing == Pairing::interleaved && across > 1) {
    // Each block holds columns of both, so both take every value, for blocks half as wide.
    gate.block[1] = up.block[1] = across / 2;
    return;
  }
  if (columns / 2 % across != 0) {
    refuse(
        "split() got stacked halves of {} columns with scales for blocks of {}, so one block lies in both; "
        "quantise the two weights apart",
        columns / 2, across);
  }
  cut("b_scale", gate.values, up.values, columns / across, pairing, false);
}

}  // namespace

Branches split(const Branch& both, Pairing pairing) {
  ops::check_enum("Pairing", pairing, Pairing::interleaved);
  const std::int64_t columns = ops::CheckedView("b", both.b, 2).size(0);
  if (columns % 2 != 0) {
    refuse("split() got b with shape {}, but two halves need an even number of columns: [..., K, 2N]",
           ops::to_string(both.b.shape));
  }
  Branches halves{both, both};
  auto& [gate, up] = halves;
  cut("b", gate.b, up.b, columns, pairing, false);
  cut_scales(gate.b_scale, up.b_scale, columns, pairing);
  cut("c", gate.c, up.c, columns, pairing, true);
  cut("bias", gate.bias, up.bias, columns, pairing, true);
  cut("out", gate.out, up.out, columns, pairing, false);
  return halves;
}

}  // namespace jitgemm
