// A product as one would compute it with a BLAS: one call, and a pass over its result if that is needed.
#pragma once

#include <optional>
#include <vector>

#include "bench/gemm/product.hpp"
#include "bench/operation.hpp"

namespace jitgemm::bench {

class Blas {
 public:
  virtual ~Blas() = default;

  /// Ways to compute a dense product, less its custom code, in one call. There may be none. `sample` shows
  /// how the operands are aligned.
  [[nodiscard]] virtual std::vector<Call> suggestions(const Product& product,
                                                      const Pointers& sample) const = 0;
};

[[nodiscard]] std::optional<Peer> peer_of(const Product& product, const Gpu& gpu, const Blas& blas,
                                          const Rotation& rotation);

}  // namespace jitgemm::bench
