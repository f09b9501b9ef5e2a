#pragma once

#include "bench/gemm/product.hpp"
#include "bench/reference.hpp"

namespace jitgemm::bench {

/// Samples of each output, for the rotation's first set. With Product::rounds_products it also suits a dense
/// product that is stored before its activation or custom code sees it.
[[nodiscard]] Reference reference_of(const Product& product, const Gpu& gpu, const Rotation& rotation);

}  // namespace jitgemm::bench
