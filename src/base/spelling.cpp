#include "base/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace jitgemm {
namespace {

/// The fewest insertions, deletions, replacements and exchanges of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string folded(std::string_view word) {
  std::string result(trimmed(word));
  for (char& letter : result) {
    // std::tolower would follow the application's locale.
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '-' || letter == ' ') letter = '_';
  }
  return result;
}

std::string suggest(std::string_view word, std::span<const std::string_view> valid) {
  constexpr std::size_t kLongestWord = 64;
  const std::string typed = folded(word.substr(0, kLongestWord));
  std::string guess;
  std::size_t least = typed.size() / 2 + 1;
  for (const std::string_view candidate : valid) {
    const std::size_t distance = edit_distance(typed, folded(candidate));
    if (distance < least) {
      least = distance;
      guess = fmt::format("Did you mean \"{}\"? ", candidate);
    }
  }
  return fmt::format("{}Use one of: {}", guess, fmt::join(valid, ", "));
}

}  // namespace jitgemm
