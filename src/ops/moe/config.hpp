// The choices that the planner makes for a layer, and their spelling.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ops/gemm/config.hpp"

namespace jitgemm::ops::moe {

enum class Path : std::uint8_t {
  sorted,  ///< Slots are sorted by expert, and each product is a grouped one.
  decode,  ///< Each slot is a product of one row, which reads its expert's weights for itself.
};

std::string_view name_of(Path path);

/// The first product makes the activations y from the tokens x, and the second makes the output from y.
inline constexpr std::size_t kFirst = 0, kSecond = 1;
template <class T>
using PerProduct = std::array<T, 2>;

/// "PATH/FIRST/SECOND", or only "PATH", which leaves the products to the planner.
struct Config {
  Path path = Path::sorted;
  std::optional<PerProduct<gemm::Config>> products = {};

  [[nodiscard]] std::string to_string() const;
  static Config parse(std::string_view text);
};

}  // namespace jitgemm::ops::moe
