// The choices that make one kernel of quantize() differ from another for the same problem.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jitgemm::ops::quantize {

struct Config {
  std::uint16_t threads = 0;
  std::uint8_t loads = 0;     ///< The 16-byte loads that each thread has in flight.
  bool evicts_input = false;  ///< Whether L2 is told to give up the input first, and so to keep the output.

  bool operator==(const Config&) const = default;

  /// Such as "256x4-evict". Tuning tables store these, so a spelling never changes its meaning.
  [[nodiscard]] std::string to_string() const;
  static Config parse(std::string_view text);
};

}  // namespace jitgemm::ops::quantize
