#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// A matrix operand of a problem, with its sizes.
struct Matrix {
  Form& form;
  std::int64_t rows, columns, count;
  Layout usual;      ///< The layout that a contiguous vector, which has both, is said to have.
  bool whole_lines;  ///< Whether being aligned also means that lines end on a multiple of 16 bytes.

  [[nodiscard]] std::int64_t lines() const { return form.layout == Layout::row_major ? rows : columns; }
  [[nodiscard]] std::int64_t length() const { return form.layout == Layout::row_major ? columns : rows; }
  [[nodiscard]] bool has_lines() const {
    return form.layout == Layout::row_major || form.layout == Layout::column_major;
  }
  [[nodiscard]] bool lines_end_aligned() const {
    return length() * size_of(form.dtype) % kernels::kChunkBytes == 0;
  }
  [[nodiscard]] bool is_aligned_when_packed() const {
    return has_lines() && (lines_end_aligned() || (!whole_lines && lines() == 1 && count == 1));
  }
};

std::array<Matrix, 4> matrices_of(GemmProblem& problem) {
  return {{{problem.a, problem.m, problem.k, problem.a_batch, Layout::row_major, false},
           {problem.products[0].b, problem.k, problem.n, problem.b_batch, Layout::column_major, false},
           {problem.out, problem.m, problem.n, problem.batch, Layout::row_major, true},
           {problem.products[0].c, problem.m, problem.n, problem.batch, Layout::row_major, true}}};
}

bool is_floating(DType dtype) { return dtype == DType::bf16 || dtype == DType::f16 || dtype == DType::f32; }

void check_types(const GemmProblem& problem) {
  const DType input = problem.a.dtype;
  if (!is_floating(input) && input != DType::i8) {
    refuse("a and b are {}, but inputs must be bf16, f16, f32 or i8", name_of(input));
  }
  if (problem.out.dtype == DType::i32 && input == DType::i8) {
    if (problem.products[0].has_alpha || problem.products[0].c.present() ||
        problem.products[0].bias.present() || problem.a_scale.present() ||
        problem.products[0].b_scale.present() || problem.activation != Activation::none) {
      refuse(
          "out is i32, which holds the exact product, so it takes no alpha, c, bias, scale or activation; "
          "use a bf16, f16 or f32 output for those");
    }
  } else if (!is_floating(problem.out.dtype)) {
    refuse("out is {}, but a product of {} must be bf16, f16{}", name_of(problem.out.dtype), name_of(input),
           input == DType::i8 ? ", f32 or i32" : " or f32");
  }
  const auto check_floating = [](const char* name, const Form& form) {
    if (form.present() && !is_floating(form.dtype)) {
      refuse("{} is {}, but must be bf16, f16 or f32", name, name_of(form.dtype));
    }
  };
  check_floating("c", problem.products[0].c);
  check_floating("bias", problem.products[0].bias);
  check_floating("a_scale", problem.a_scale);
  check_floating("b_scale", problem.products[0].b_scale);
}

template <class Enum>
void check_enum(const char* name, Enum value, Enum last) {
  if (value > last) refuse("{} is not a value of jitgemm::{}", static_cast<int>(value), name);
}

void check_batch(const GemmProblem& problem) {
  for (const auto& [name, count] : {std::pair{"a_batch", problem.a_batch}, {"b_batch", problem.b_batch}}) {
    if (count != problem.batch && (count <= 0 || problem.batch % count != 0)) {
      refuse("{} is {}, but must divide the batch of {}", name, count, problem.batch);
    }
  }
}

/// An input may have to be copied, so even one whose strides repeat its elements must be of a size that can
/// be.
void check_input_size(const char* name, std::int64_t matrices, std::int64_t rows, std::int64_t columns) {
  if (matrices > 0 && rows * columns > kMaxReach / matrices) {
    refuse("{} is {} x {} x {} elements, which no memory can hold; split the call", name, matrices, rows,
           columns);
  }
}

}  // namespace

void ProblemKey::pin(std::string_view text) {
  if (text.size() > kMaxConfigLength || text.find('\0') != std::string_view::npos) {
    refuse("the config \"{}\" is not one that Plan::config() gave", text);
  }
  config = {};
  std::ranges::copy(text, config.begin());
}

void ProblemKey::take_options_from(const ProblemKey& other) {
  max_sms = other.max_sms;
  math = other.math;
  engine = other.engine;
  specialize = other.specialize;
  batch_invariant = other.batch_invariant;
  constant_weights = other.constant_weights;
  dependent_launch = other.dependent_launch;
  config = other.config;
}

bool ProblemKey::operator==(const ProblemKey& other) const {
  return std::memcmp(this, &other, sizeof(other)) == 0;
}

void assume_packed(GemmProblem& problem) {
  for (const Matrix& matrix : matrices_of(problem)) matrix.form.aligned = matrix.is_aligned_when_packed();
}

void check_and_normalize(GemmProblem& problem) {
  check_types(problem);
  check_enum("Activation", problem.activation, Activation::silu);
  check_enum("Math", problem.math, Math::tf32x3);
  check_enum("Engine", problem.engine, Engine::simt);
  if (problem.max_sms < 0) refuse("max_sms is {}, but must be positive, or 0 for all", problem.max_sms);
  if (problem.batch == 0) problem.a_batch = problem.b_batch = 0;
  check_batch(problem);
  if (!problem.is_empty()) {
    check_input_size("a", problem.a_batch, problem.m, problem.k);
    check_input_size("b", problem.b_batch, problem.k, problem.n);
  }

  for (const Matrix& matrix : matrices_of(problem)) {
    Form& form = matrix.form;
    if (!form.present()) {
      form = {};
    } else if (problem.is_empty() || matrix.rows == 0 || matrix.columns == 0) {
      form = {form.dtype, matrix.usual, true};  // Nothing is read, so every form is as good.
    } else if (matrix.has_lines() && form.layout != matrix.usual && matrix.length() == 1 && !form.aligned) {
      form.layout = matrix.usual;
      form.aligned = matrix.is_aligned_when_packed();
    } else if (!matrix.has_lines() || (matrix.whole_lines && !matrix.lines_end_aligned())) {
      // With nothing between its lines, the other layout would be read as a contiguous vector.
      if (matrix.has_lines() && form.layout != matrix.usual && matrix.length() == 1)
        form.layout = Layout::strided;
      form.aligned = false;
    }
  }
  for (Form* vector : {&problem.products[0].bias, &problem.a_scale, &problem.products[0].b_scale}) {
    *vector = vector->present() ? Form{vector->dtype, vector->layout} : Form{};
  }
  if (problem.products[0].bias.present() && problem.m == 1 && problem.n == 1)
    problem.products[0].bias.layout = Layout::per_column;
  if (problem.k == 0) problem.a_batch = problem.b_batch = problem.batch;
  if (problem.a.dtype != DType::f32) problem.math = Math::exact;
  problem.constant_weights &= problem.dependent_launch;
}

}  // namespace jitgemm::ops::gemm
