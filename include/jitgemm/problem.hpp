#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/export.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

namespace ops {
class Problem;
}

/// One buffer of a problem, laid out as Plan::run() expects it when it is given bare pointers.
struct Operand {
  std::string name = {};
  DType dtype = DType::bf16;
  Dims shape = {};
  /// In elements.
  Dims strides = {};
  /// From the first element to the end of the last.
  std::size_t bytes = 0;
  bool is_output = false;
};

/// Everything that selects a kernel: operation, sizes, types, layouts, alignment, epilogue and options.
/// It is an immutable value that refers to no operand.
class JITGEMM_API Problem {
 public:
  /// Reads one JSON object whose sizes are single numbers.
  [[nodiscard]] static Problem parse(std::string_view json);

  /// One line, with defaults left out. Equal problems give equal text.
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::vector<Operand> operands() const;

 private:
  friend struct detail::Access;
  explicit Problem(std::shared_ptr<const ops::Problem> state) : state_(std::move(state)) {}

  std::shared_ptr<const ops::Problem> state_;
};

}  // namespace jitgemm
