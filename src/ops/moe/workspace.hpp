// Where things lie in a layer's workspace.
#pragma once

#include "ops/moe/products.hpp"

namespace jitgemm::ops::moe {

struct Workspace {
  /// `product_bytes` are what each product's plan asks for. No region shrinks as the tokens grow.
  Workspace(const MoeProblem& problem, Path path, PerProduct<std::size_t> product_bytes);

  /// Rows start on multiples of 16 bytes. The pitch counts elements.
  struct Matrix {
    std::int64_t offset = 0, pitch = 0;
  };

  /// kernels::SortParams explains these three.
  std::int64_t slot_rows = 0, row_tokens = 0, row_weights = 0;
  PerProduct<std::int64_t> products{};
  /// Quantised: a row for each token or, if they are smoothed, for each slot.
  Matrix x;
  /// Blocks have a row of scales for each token, since that is how they are gathered. Otherwise there is one
  /// for each of the first product's rows.
  Matrix x_scales;
  /// As the first product writes it, and as the second reads it.
  Matrix y, y_read;
  /// A row of scales for each block, or just one, with an entry for each row of y.
  Matrix y_scales;
  /// The second product's: a row for each slot, or fp32 sums for each token.
  Matrix results;
  std::size_t bytes = 0;
};

}  // namespace jitgemm::ops::moe
