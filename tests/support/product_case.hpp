// A call with scales, groups, two products or a custom epilogue, on fresh operands, and its fp64 reference.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <jitgemm/plan.hpp>

#include "support/gemm_case.hpp"

namespace jitgemm::testing {

/// The depth of a block of scales, and the width of an output's.
inline constexpr int kScaleBlock = 128;

/// The scales of A or B, where a line is a row of A or a column of B. Normal data has scales that differ by
/// up to 4096 times, and integers have a few powers of two.
struct Scaling {
  enum class Per : std::uint8_t { nothing, tensor, line, block };
  Per per = Per::nothing;
  int block_lines = 1;
  DType dtype = DType::f32;
  Storage storage = kRows;
};

inline constexpr Scaling kPerTensor{Scaling::Per::tensor};
inline constexpr Scaling kPerLine{Scaling::Per::line};
inline constexpr Scaling kLineBlocks{Scaling::Per::block};
inline constexpr Scaling kSquareBlocks{Scaling::Per::block, kScaleBlock};

struct OutputScaling {
  DType dtype = DType::f32;
  Storage storage = kRows;
  bool power_of_two = false;
  float floor = OutputScale{}.floor;
};

/// What turns a @ b into a product.
struct Terms {
  float alpha = 1, beta = 1;
  std::optional<Storage> c = {};
  bool c_is_out = false;
  Along bias = Along::nothing;
  /// In a dual GEMM, the type in which the product is also stored.
  std::optional<DType> stored = {};
};

struct GroupsCase {
  Grouping grouping = Grouping::ids;
  std::vector<int> values = {};
  int alignment = 0, expected_rows = 0;
  /// Whether the inputs and their scales are NaN wherever they are in no group.
  bool poisons = true;
};

struct DualCase {
  /// Holds both products' operands in the gate's, which are then twice as wide.
  std::optional<Pairing> pairing = {};
  Storage up_b = kAlignedColumns;
  bool up_is_one_column = false;
  Terms up = {};
  std::optional<Clamp> clamp = {};
  bool round_products = false;
};

struct CustomCase {
  enum class Shape : std::uint8_t { matrix, per_row, per_column, single, the_output };
  struct Operand {
    std::string name;
    Shape shape = Shape::matrix;
    DType dtype = DType::bf16;
    Storage storage = kAlignedRows;
  };
  struct Factor {
    std::string name;
    float value = 0;
    bool on_device = false;
  };
  /// What the code sees. In a dual GEMM `acc` is the gate.
  struct Element {
    double acc = 0, up = 0, row = 0, column = 0, batch = 0;
    std::vector<double> inputs = {}, scalars = {};
  };
  /// What it returns, and then its extra outputs.
  using Results = std::array<double, 5>;

  std::string code;
  std::function<Results(const Element&)> reference;
  std::vector<Operand> inputs = {};
  std::vector<Factor> scalars = {};
  std::vector<Operand> outputs = {};
};

struct ProductCase {
  std::int64_t m = 64, n = 128, k = 256;
  /// The size of the one leading axis, or the number of groups. 0 leaves the axis out.
  std::int64_t batch = 0;
  bool shares_a = false, shares_b = false;
  DType dtype = DType::bf16;
  std::optional<DType> b_dtype = {};
  DType out = DType::bf16;
  Storage a = kAlignedRows, b = kAlignedColumns, d = kAlignedRows;
  Scaling a_scale = {}, b_scale = {};
  std::optional<OutputScaling> out_scale = {};
  Terms terms = {};
  Activation activation = Activation::none;

  std::optional<GroupsCase> groups = {};
  std::optional<DualCase> dual = {};
  std::optional<CustomCase> custom = {};

  Options options = {};
  std::uint32_t seed = 1;
};

struct ProductOperands;

class ProductTrial {
 public:
  ProductTrial(const ProductCase& spec, Data data);
  ~ProductTrial();

  /// A gemm(), grouped_gemm() or dual_gemm() call, as the case has it.
  void run(const Launch& launch = {}) const;
  [[nodiscard]] Problem problem() const;
  [[nodiscard]] Plan plan() const;

  /// Puts other groups in the same memory, and the outputs back as they were at first.
  void regroup(const std::vector<int>& values);

  [[nodiscard]] const Tensor& out() const;
  /// Compares every element of every output with the reference, and checks that nothing else was written.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  std::unique_ptr<ProductOperands> operands_;
};

/// Runs the case and verifies it, once with each kind of data.
::testing::AssertionResult is_right(const ProductCase& spec);

/// The case with e4m3 inputs, and the blocks of scales that checkpoints have.
ProductCase block_scaled(ProductCase spec);

}  // namespace jitgemm::testing
