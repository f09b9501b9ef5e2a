// What happens to a product between the tensor cores and the output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <jitgemm/tensor.hpp>

namespace jitgemm {

enum class Activation : std::uint8_t { none, relu, relu6, gelu, gelu_tanh, silu };

/// An operand of a custom epilogue, under the name by which its code knows it.
template <class Value>
struct Named {
  std::string name = {};
  Value value = {};
};

/// The caller's own arithmetic, compiled into the kernel. New values of its operands cause no compile.
struct CustomEpilogue {
  /// CUDA C++ that yields one element of the output as a float: an expression, or a function body with a
  /// `return`. It sees `acc` (in a dual product `gate` and `up`), `row`, `column`, `batch` and the operands
  /// below. Empty means that there is no custom epilogue.
  std::string code = {};
  /// Broadcast against the output: [N] has a value for each column, and [M, 1] for each row. A matrix may be
  /// the output itself. The code sees each as a float.
  std::vector<Named<Input>> inputs = {};
  std::vector<Named<Scalar>> scalars = {};
  /// Shaped like the output. The code assigns to each as to a float, which starts as 0.
  std::vector<Named<Output>> outputs = {};
};

/// What happens to the fp32 product before it is rounded to the output's type.
struct Epilogue {
  Scalar alpha = 1;
  /// Defaults to 1 if `c` is given. Where it is 0, `c` is never read.
  std::optional<Scalar> beta = {};
  /// Broadcast against the output, which it may also be.
  Input c = {};
  /// [N] adds one value to each column, [M, 1] one to each row. Leading axes are broadcast.
  Input bias = {};
  Activation activation = Activation::none;
  /// Runs last: its `acc` is what would have been stored without it.
  CustomEpilogue custom = CustomEpilogue();  // With braces, GCC 12 gives callers a false warning.
};

}  // namespace jitgemm
