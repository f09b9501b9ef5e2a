// The factors that go with quantised tensors: a stored value q stands for q * scale.
#pragma once

#include <jitgemm/export.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// The factors that turn a quantised operand back into real numbers. They may be f32, bf16, f16 or e8m0, with
/// any strides.
struct JITGEMM_API Scale {
  /// Without `block`, they are broadcast against the operand: [M, 1] scales the rows of A, [N] the columns of
  /// B, and [1] all of it. With it, there is one for each block, and the last blocks may be ragged.
  Input values = {};
  /// The rows and columns of the operand that one value covers: 128 along K, and a power of two up to 128
  /// across it. So {1, 128} suits activations as A, and {128, 128} weights as B.
  Dims block = {};

  /// The scale of the transposed operand.
  [[nodiscard]] Scale transposed() const;
};

/// Factors that an operation chooses and writes. Each is the largest magnitude among the values that it
/// covers, over the largest number of the quantised type.
struct JITGEMM_API OutputScale {
  /// Shaped as in Scale. They are f32, or e8m0, which implies `power_of_two`.
  Output values = {};
  Dims block = {};
  /// Rounds each factor up to a power of two before it is used.
  bool power_of_two = false;
  /// Stands in for any smaller largest magnitude, so that a block of zeros gets a factor that can be divided
  /// by. It is at least 1e-30.
  float floor = 1e-4F;

  operator Scale() const { return {values, block}; }
};

}  // namespace jitgemm
