#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/gemm.hpp>
#include <jitgemm/problem.hpp>

namespace jitgemm::bench {

/// What a GEMM problem computes, as its reference and its peers need to know it.
struct Product {
  explicit Product(const Problem& problem);

  /// The operand's place in `operands`, if the problem has it.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  static constexpr std::size_t kA = 0;
  static constexpr std::size_t kB = 1;
  static constexpr std::size_t kOut = 2;

  std::vector<Operand> operands;
  std::int64_t batch = 1, m = 0, n = 0, k = 0;
  Activation activation = Activation::none;
  Math math = Math::exact;
  /// The problem in a few words, such as "96x512x512x64 f16>f32 nt".
  std::string label;
};

}  // namespace jitgemm::bench
