#pragma once

#include <span>
#include <string_view>

namespace jitgemm::jit {

/// Both views are followed by a terminator.
struct HeaderView {
  std::string_view name;  ///< As it is included: "ptx/tma.cuh".
  std::string_view text;
};

/// Every header under kernels/. The build generates the definition.
[[nodiscard]] std::span<const HeaderView> embedded_headers();

}  // namespace jitgemm::jit
