#pragma once

#include <span>
#include <string_view>

#include "base/program.hpp"

namespace jitgemm::ops {

/// One specialisation of ptx::Wgmma.
struct WgmmaShape {
  std::string_view type;  ///< As PTX spells it: "bf16", "f16", "tf32" or "s8".
  int columns;
};

/// The header that ptx/wgmma.cuh includes, holding these instructions.
Header wgmma_header(std::span<const WgmmaShape> shapes);

}  // namespace jitgemm::ops
