// Everything that selects the kernels of a quantize() call.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ops/operation.hpp"
#include "ops/quantize/config.hpp"
#include "params/quantize.cuh"

namespace jitgemm::ops::quantize {

using kernels::Cover;
using kernels::Layout;

/// What a kernel knows of the input or the output when it is compiled.
struct Form {
  DType dtype;
  Layout layout = Layout::row_major;  ///< Or column_major or strided.
  /// Every contiguous line starts on a multiple of 16 bytes; in the input it also ends on one.
  bool aligned = false;

  bool operator==(const Form&) const = default;
};

/// A value with no padding and no pointer, so that its bytes serve as a key.
struct QuantizeProblem {
  std::int32_t batch = 1, m = 0, n = 0;
  std::int32_t max_sms = 0;
  Config pinned = {};  ///< Has no threads if the choice is the library's.
  Form in{DType::bf16}, out{DType::e4m3};
  DType scale = DType::f32;
  Cover cover = Cover::row_block;
  bool power_of_two = false;
  bool dependent_launch = true;
  std::uint16_t unused = 0;

  [[nodiscard]] bool is_empty() const { return batch == 0 || m == 0 || n == 0; }
  [[nodiscard]] bool is_pinned() const { return pinned.threads != 0; }
  void pin(std::string_view config) { pinned = config.empty() ? Config{} : Config::parse(config); }
  /// Copies everything that comes from jitgemm::Options.
  void take_options_from(const QuantizeProblem& other);
  /// The elements in one contiguous line of `form`.
  [[nodiscard]] std::int64_t line_length(const Form& form) const {
    return form.layout == Layout::column_major ? m : n;
  }
  [[nodiscard]] bool is_aligned_when_packed(const Form& form) const;

  bool operator==(const QuantizeProblem&) const = default;
};
static_assert(std::has_unique_object_representations_v<QuantizeProblem>);

/// The rows and columns of scales that one matrix has.
struct ScaleShape {
  std::int64_t rows, columns;
};
ScaleShape scale_shape(Cover cover, std::int64_t m, std::int64_t n);

/// Refuses types that do not go together, and makes problems that no call can tell apart equal. Every
/// QuantizeProblem passes through it before it is planned.
void check_and_normalize(QuantizeProblem& problem);

/// The buffers that Plan::run() takes: in, out and scale.
std::vector<Operand> operands(const QuantizeProblem& problem);

/// These two are defined with the rest of the JSON form.
std::string to_json(const QuantizeProblem& problem);
std::string_view name_of(Cover cover);

/// The problem behind the interface that the runtime knows.
std::shared_ptr<const Problem> make_problem(const QuantizeProblem& problem);

}  // namespace jitgemm::ops::quantize
