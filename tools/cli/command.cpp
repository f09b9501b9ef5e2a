#include "command.hpp"

#include <charconv>
#include <limits>

#include "base/error.hpp"

namespace jitgemm::cli {

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>{};
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return values_.at(name).back();
}

std::optional<int> Arguments::integer(const std::string& name, int least) const {
  const std::optional<std::string> given = text(name);
  if (!given) return std::nullopt;
  int value = 0;
  const char* end = given->data() + given->size();
  const auto [stop, error] = std::from_chars(given->data(), end, value);
  if (error != std::errc{} || stop != end || value < least) {
    refuse("{} is '{}', but must be a whole number from {} to {}", name, *given, least,
           std::numeric_limits<int>::max());
  }
  return value;
}

}  // namespace jitgemm::cli
