// Numbers, ranges and lists of sizes, to and from text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jitgemm::ops {

/// The sizes from `first` to `last`, both included.
struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;

  [[nodiscard]] std::int64_t count() const { return last - first + 1; }
  [[nodiscard]] bool contains(std::int64_t size) const { return first <= size && size <= last; }
};

/// A whole number from 0 to 2^31 - 1. Like read_ranges(), it throws only the rule that the text breaks.
std::int64_t read_count(std::string_view text);

/// Numbers and ranges such as 1..512, with commas between them.
std::vector<Range> read_ranges(std::string_view text);

/// Whether a comma may part thousands, as in "16,384", as well as two sizes.
bool may_part_thousands(std::string_view text);

/// A number, a string for a range, or an array of those.
std::string to_json(const std::vector<Range>& ranges);

}  // namespace jitgemm::ops
