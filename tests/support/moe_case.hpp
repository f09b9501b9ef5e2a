// A fused_moe() call on fresh operands, and the fp64 reference that judges it.
#pragma once

#include <memory>
#include <optional>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <jitgemm/fused_moe.hpp>
#include <jitgemm/plan.hpp>

#include "support/tensor.hpp"

namespace jitgemm::testing {

enum class ExpertScales : std::uint8_t { per_expert, per_row, per_block };

struct LayerCase {
  std::optional<DType> bias = {}, smooth = {};
  WeightOrder order = WeightOrder::plain;
  DType scale = DType::f32;
};

struct MoeCase {
  int tokens = 70, experts = 4, topk = 2, hidden = 128, inter = 128;
  DType dtype = DType::bf16;
  std::optional<DType> quantized = {};  ///< The type of 8-bit weights.
  ExpertScales scales = ExpertScales::per_row;
  /// Whether x comes in that type, with one scale if the experts have one each, and otherwise as theirs are.
  bool has_quantized_x = false;
  LayerCase w1 = {}, w2 = {};
  FusedMoe traits = {};  ///< The operation without its views.
  std::vector<int> expert_map = {};
  /// If they are left out they are random, with some repeated and some out of range.
  std::vector<int> ids = {};
  bool in_place = false;
  /// Of x and out; of plain weights; and of all the rest but the expert map.
  Storage token_storage = {}, weight_storage = {}, other_storage = {};
  Options options = {};
  unsigned seed = 1;

  /// An id's place in the weights, or -1.
  [[nodiscard]] int expert_of(int id) const;
};

/// What the operands of a case hold, in row-major order. An absent one is empty.
struct MoeValues {
  struct Layer {
    std::int64_t rows, depth;
    std::vector<double> weights = {};  ///< In the plain order, and times their scales.
    std::vector<double> bias = {}, smooth = {};
  };

  std::vector<double> x = {}, ids = {}, weights = {};
  Layer w1, w2;
  bool stores_wide_y = true;  ///< Whether y is rounded to 16 bits before any quantising.
};

struct Interval {
  double low = 0, high = 0;
};

/// For each element of the output, the least and the most that a correct kernel may give.
std::vector<Interval> moe_reference(const MoeCase& spec, const MoeValues& values);

/// The operands differ widely in size from one token, expert, row and block to the next. The weights of dead
/// slots are NaN, and so is the output at first.
class MoeTrial {
 public:
  explicit MoeTrial(MoeCase its_case);

  [[nodiscard]] const FusedMoe& operation() const { return operation_; }
  [[nodiscard]] const Options& options() const { return case_.options; }
  [[nodiscard]] Tensor& out() const { return *out_; }
  [[nodiscard]] Problem problem() const { return jitgemm::problem(operation_, case_.options); }
  [[nodiscard]] Plan plan() const;

  /// Draws other ids and weights into the same memory.
  void reroute();
  void run(const Launch& launch = {}) const { fused_moe(operation_, launch, case_.options); }
  /// Whether the reference's intervals are narrow enough to show a fault. verify() fails otherwise.
  [[nodiscard]] bool is_decisive() const;
  /// Whether the output agrees with the reference, and nothing around it has changed.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  Tensor& add(DType dtype, const Dims& shape, const Storage& storage);
  double uniform(double least, double most);
  /// A factor of up to that many powers of two either way.
  double spread(double octaves);
  void draw_tokens(Tensor& x);
  void draw_quantized_tokens();
  void draw_weights(const LayerCase& spec, double octaves, ExpertWeights& views, MoeValues::Layer& layer);
  void draw_vectors(const LayerCase& spec, ExpertWeights& views, MoeValues::Layer& layer);

  MoeCase case_;
  std::minstd_rand random_;
  std::vector<std::unique_ptr<Tensor>> tensors_;
  Tensor *ids_, *weights_, *out_;
  FusedMoe operation_;
  MoeValues values_;
  std::vector<Interval> expected_;
};

/// Runs the case in a workspace that holds NaN and is no larger than the plan asks, and verifies it.
::testing::AssertionResult is_right(const MoeCase& spec);

}  // namespace jitgemm::testing
