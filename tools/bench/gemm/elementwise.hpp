// An epilogue's code in kernels of its own: a pass over a finished product, and a probe for single elements.
#pragma once

#include <vector>

#include "bench/gemm/product.hpp"
#include "bench/gpu.hpp"

namespace jitgemm::bench {

/// The code takes the product, or a dual GEMM's two, and then its inputs. It gives `out`, and then its
/// outputs.
class Elementwise {
 public:
  /// The columns that one thread of the pass takes.
  static constexpr std::int64_t kVector = 8;

  /// Throws ErrorCode::compile_failed if the code does not compile.
  Elementwise(const Gpu& gpu, const Product& product, const ElementCode& code);

  /// Whether the product is one matrix, and all that the code reads and writes can move in whole vectors.
  [[nodiscard]] static bool can_pass_over(const Product& product, const ElementCode& code);

  /// Queues the pass. `products` is packed, has the type of `out`, and holds a dual GEMM's two side by side.
  void pass(void* products, const Pointers& pointers) const;

  /// What the code gives at one place for each list of arguments, one case after another.
  [[nodiscard]] std::vector<float> evaluate(Place place, const std::vector<std::vector<float>>& cases) const;

 private:
  const Gpu& gpu_;
  Product product_;
  /// The code's inputs, `out` and the code's outputs, as places in Product::operands.
  std::vector<std::size_t> operands_;
  std::size_t results_;
  CUkernel pass_ = nullptr, probe_ = nullptr;
  Buffer cases_;
};

}  // namespace jitgemm::bench
