#pragma once

#include <string_view>

namespace jitgemm::jit {

/// What `ptxas -v` says of one kernel. Stack and spills include those of any function that was not inlined.
struct PtxasReport {
  int registers = 0;
  int stack_bytes = 0;
  int spill_bytes = 0;  ///< Stored and loaded.
};

[[nodiscard]] PtxasReport parse_ptxas_report(std::string_view log);

}  // namespace jitgemm::jit
