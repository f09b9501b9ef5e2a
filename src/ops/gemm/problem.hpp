// Everything that selects the kernels of a gemm() call.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <jitgemm/gemm.hpp>

#include "ops/operation.hpp"
#include "ops/views.hpp"
#include "params/view.cuh"

namespace jitgemm::ops::gemm {

using ops::kMaxSize;

/// On the host, layouts are in the coordinates of the formula: A is [M, K] and B is [K, N].
using kernels::Layout;

/// What a kernel knows of an operand when it is compiled.
struct Form {
  DType dtype = DType::bf16;
  Layout layout = Layout::absent;
  /// Every contiguous line starts on a multiple of 16 bytes; in the output and C it also ends on one.
  bool aligned = false;

  [[nodiscard]] bool present() const { return layout != Layout::absent; }
  bool operator==(const Form&) const = default;
};

/// A value with no padding, so that its bytes serve as a key.
struct GemmProblem {
  static constexpr std::size_t kMaxConfigLength = 55;

  std::int32_t m = 0, n = 0, k = 0;
  std::int32_t batch = 1;
  /// The distinct matrices of A and of B: divisors of `batch`, and less than it where they are shared.
  std::int32_t a_batch = 1, b_batch = 1;
  std::int32_t max_sms = 0;

  Form a, b, out;          ///< row_major, column_major or strided. A and B have one type.
  Form c;                  ///< Those three, or absent.
  Form bias;               ///< per_column, per_row or absent.
  Form a_scale;            ///< per_row or absent.
  Form b_scale;            ///< per_column or absent.
  bool has_alpha = false;  ///< Whether alpha may be other than 1.
  Activation activation = Activation::none;

  Math math = Math::exact;
  Engine engine = Engine::automatic;
  Sizes specialize;
  bool batch_invariant = false;
  bool constant_weights = false;
  bool dependent_launch = true;
  std::array<char, kMaxConfigLength + 2> config{};  ///< Ends in at least one zero.

  [[nodiscard]] bool is_empty() const { return m == 0 || n == 0 || batch == 0; }
  [[nodiscard]] std::string_view pinned_config() const { return config.data(); }
  void pin(std::string_view text);
  /// Copies everything that comes from jitgemm::Options.
  void take_options_from(const GemmProblem& other);
  bool operator==(const GemmProblem& other) const;
};
static_assert(std::has_unique_object_representations_v<GemmProblem>);

/// Sets the `aligned` flags to those that a call on packed, 16-byte aligned buffers has.
void assume_packed(GemmProblem& problem);

/// Refuses types and options that do not go together, and resets those that have no effect, so that problems
/// with the same kernels are equal. Every GemmProblem passes through it before it is planned.
void check_and_normalize(GemmProblem& problem);

/// The buffers that Plan::run() takes: a, b, out, and then those of c, bias, a_scale and b_scale present.
std::vector<Operand> operands(const GemmProblem& problem);

/// Defined with the rest of the JSON form.
std::string to_json(const GemmProblem& problem);

/// The problem behind the interface that the runtime knows.
std::shared_ptr<const Problem> make_problem(const GemmProblem& problem);
/// The reverse, or null for a problem of another operation.
const GemmProblem* as_gemm(const Problem& problem);

}  // namespace jitgemm::ops::gemm
