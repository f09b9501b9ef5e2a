#include "ops/json/sizes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops {
namespace {

constexpr std::int32_t kLargest = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kDigits = "0123456789";

std::optional<std::int64_t> whole_number(std::string_view text) {
  text = trimmed(text);
  // "096" is what a comma leaves of "4,096".
  if (text.starts_with('0') && text.find_first_of(kDigits, 1) == 1) return std::nullopt;
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end || value < 0 || value != std::floor(value)) return std::nullopt;
  if (value > kLargest) refuse("the limit is {}", kLargest);
  return static_cast<std::int64_t>(value);
}

Range read_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  const auto first = whole_number(text.substr(0, dots));
  const auto last = dots == text.npos ? first : whole_number(text.substr(dots + 2));
  if (!first || !last) {
    refuse(
        "give a whole number of 0 or more in plain digits, a range such as \"1..512\", or a list of those");
  }
  if (*first > *last) refuse("a range runs upwards, so write \"{}..{}\"", *last, *first);
  return {*first, *last};
}

}  // namespace

std::int64_t read_count(std::string_view text) {
  if (const auto count = whole_number(text)) return *count;
  refuse("give one whole number of 0 or more");
}

std::vector<Range> read_ranges(std::string_view text) {
  std::vector<Range> ranges;
  for (std::size_t start = 0; start <= text.size();) {
    if (ranges.size() == kMaxProblems) refuse("a list holds at most a million sizes; use a range");
    const std::size_t end = std::min(text.find(',', start), text.size());
    ranges.push_back(read_range(text.substr(start, end - start)));
    start = end + 1;
  }
  return ranges;
}

bool may_part_thousands(std::string_view text) {
  for (std::size_t comma = text.find(','); comma != text.npos; comma = text.find(',', comma + 1)) {
    if (std::min(text.find_first_not_of(kDigits, comma + 1), text.size()) == comma + 4) return true;
  }
  return false;
}

std::string to_json(const std::vector<Range>& ranges) {
  std::vector<std::string> items;
  items.reserve(ranges.size());
  for (const auto& [first, last] : ranges) {
    items.push_back(first == last ? std::to_string(first) : fmt::format("\"{}..{}\"", first, last));
  }
  return items.size() == 1 ? items.front() : fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace jitgemm::ops
