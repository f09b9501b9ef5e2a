#include "base/environment.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace jitgemm {
namespace {

/// The bytes in a unit given in lower case: "", "b", "k", "kb", "ki", "kib" and so on.
std::optional<double> unit_bytes(std::string_view unit) {
  if (unit.ends_with('b')) unit.remove_suffix(1);
  if (unit.empty()) return 1;
  const std::size_t prefix = std::string_view("kmgt").find(unit.front());
  const bool binary = unit.substr(1) == "i";
  if (prefix == std::string_view::npos || (unit.size() > 1 && !binary)) return std::nullopt;
  return std::pow(binary ? 1024 : 1000, prefix + 1);
}

}  // namespace

std::string environment(const char* name) {
  // These variables name code to load, so a set-user-ID program must not obey them.
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> environment_list(const char* name) {
  std::vector<std::string> parts;
  std::istringstream text(environment(name));
  for (std::string part; std::getline(text, part, ':');) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::uint64_t parse_byte_size(std::string_view name, std::string_view text) {
  const char* end = text.data() + text.size();
  double count = 0;
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  std::string unit(rest, end);
  std::erase(unit, ' ');

  const std::optional<double> scale = unit_bytes(folded(unit));
  const double bytes = count * scale.value_or(0);
  const bool in_range = bytes == 0 || (bytes >= 1 && bytes < 0x1p63);
  if (error != std::errc{} || !scale || !in_range) {
    refuse("{} is '{}', which is not a size. Give bytes, or a number and a unit such as 500MB or 2GiB", name,
           text);
  }
  return static_cast<std::uint64_t>(std::llround(bytes));
}

}  // namespace jitgemm
