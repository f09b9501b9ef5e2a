#pragma once

#include <span>
#include <string_view>

#include "base/program.hpp"

namespace jitgemm::ops {

/// One specialisation of ptx::Wgmma.
struct WgmmaShape {
  /// As PTX spells them: "bf16", "f16", "tf32", "s8", "e4m3" or "e5m2". Only the last two may be mixed.
  std::string_view left_type, right_type;
  int columns;
  bool takes_registers = false;  ///< Whether it also has the form whose left operand is in registers.
};

/// The header that ptx/wgmma.cuh includes, holding these instructions.
Header wgmma_header(std::span<const WgmmaShape> shapes);

}  // namespace jitgemm::ops
