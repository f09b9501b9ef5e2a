#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/grouped_gemm.hpp>
#include <jitgemm/problem.hpp>

#include "bench/arena.hpp"
#include "bench/reference.hpp"

namespace jitgemm::bench {

/// Some rows, or a part of K.
struct Range {
  std::int64_t first = 0, size = 0;

  [[nodiscard]] std::int64_t end() const { return first + size; }
};

/// Arithmetic on each element, as a custom epilogue has it.
struct ElementCode {
  /// Empty if there is none.
  std::string text;
  /// Places in Product::operands.
  std::vector<std::size_t> inputs = {}, outputs = {};
  /// Their names. Each is 1.
  std::vector<std::string> scalars = {};
};

/// What a dense, grouped or dual GEMM computes, as its reference and its peers need to know it.
struct Product {
  /// Poses a grouped problem again, with the rows or the depth that its groups need.
  explicit Product(const Problem& given);

  /// A built-in operand's place in `operands`, if the problem has it.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  [[nodiscard]] bool is_dual() const { return find("up_b").has_value(); }
  /// The rows and the part of K that one matrix of the batch, or one group, has.
  [[nodiscard]] Range rows_of(std::int64_t matrix) const;
  [[nodiscard]] Range depth_of(std::int64_t matrix) const;

  static constexpr std::size_t kA = 0;
  static constexpr std::size_t kB = 1;
  static constexpr std::size_t kOut = 2;

  Problem problem;
  std::vector<Operand> operands;
  /// The groups of a grouped problem are its batch.
  std::int64_t batch = 1, m = 0, n = 0, k = 0;
  /// The rows of A and the columns of B that one block scale covers, or 0 without block scales.
  std::int64_t a_block = 0, b_block = 0;
  std::optional<Grouping> grouping;
  std::vector<Range> groups;
  Activation activation = Activation::none;
  ElementCode custom;
  Math math = Math::exact;
  bool fast_accumulation = false;
  bool clamps = false;
  bool rounds_products = false;
  bool power_of_two = false;
};

/// How each operand is filled. A dual GEMM's weights lie stacked where they can.
[[nodiscard]] std::vector<Data> data_of(const Product& product);

/// The name by which problem files and custom code know it.
[[nodiscard]] std::string activation_name(Activation activation);

}  // namespace jitgemm::bench
