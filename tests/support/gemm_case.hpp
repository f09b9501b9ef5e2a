// A gemm() call on fresh operands, and the fp64 reference that judges it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include <jitgemm/gemm.hpp>

#include "support/tensor.hpp"

namespace jitgemm::testing {

inline constexpr Storage kRows{Storage::Order::rows};
inline constexpr Storage kColumns{Storage::Order::columns};
inline constexpr Storage kStrided{Storage::Order::strided};
inline constexpr Storage kReversed{Storage::Order::reversed};
/// With dead elements after each line, which starts on a multiple of 16 bytes whatever its length.
inline constexpr Storage kAlignedRows{Storage::Order::rows, Storage::kToAlign};
inline constexpr Storage kAlignedColumns{Storage::Order::columns, Storage::kToAlign};

enum class Data : std::uint8_t {
  integers,  ///< So small that the result must be exact, unless an activation rounds.
  normal,    ///< Judged by a bound that follows from K and the types.
};

enum class Along : std::uint8_t { nothing, rows, columns };

double activate(Activation activation, double x);

struct GemmCase {
  std::int64_t m = 64, n = 64, k = 64;
  DType dtype = DType::bf16, out = DType::bf16;
  Storage a = kRows, b = kColumns, d = kRows;
  /// Leading axes. Those of A and B default to the output's.
  Dims batch = {};
  std::optional<Dims> a_batch = {}, b_batch = {};

  float alpha = 1, beta = 1;
  bool factors_on_device = false;
  std::optional<Storage> c = {};
  bool c_is_out = false;
  Along bias = Along::nothing;
  bool a_scale = false, b_scale = false;
  Activation activation = Activation::none;

  Options options = {};
  std::uint32_t seed = 1;
};

/// The operands of a case. The output starts as NaN, and so does C if beta is 0.
class GemmTrial {
 public:
  GemmTrial(const GemmCase& spec, Data data);
  ~GemmTrial();

  [[nodiscard]] const Gemm& operation() const;
  /// The case's, with the shared runtime unless it names another.
  [[nodiscard]] const Options& options() const;
  [[nodiscard]] const Tensor& out() const;

  void run(const Launch& launch = {}) const { gemm(operation(), launch, options()); }
  /// Compares every element with the reference, and checks that nothing around them was written.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs the case and verifies it, once with each kind of data.
::testing::AssertionResult is_correct(const GemmCase& spec);

}  // namespace jitgemm::testing
