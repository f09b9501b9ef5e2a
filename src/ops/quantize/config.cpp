#include "ops/quantize/config.hpp"

#include <charconv>

#include "base/error.hpp"

namespace jitgemm::ops::quantize {
namespace {

constexpr std::string_view kEvictTag = "-evict";

template <class Number>
bool read_positive(std::string_view text, Number& number) {
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && rest == text.data() + text.size() && number > 0;
}

}  // namespace

std::string Config::to_string() const {
  return fmt::format("{}x{}{}", threads, loads, evicts_input ? kEvictTag : "");
}

Config Config::parse(std::string_view text) {
  Config config{.evicts_input = text.ends_with(kEvictTag)};
  const std::string_view numbers = text.substr(0, text.size() - (config.evicts_input ? kEvictTag.size() : 0));
  const std::size_t cross = numbers.find('x');
  if (cross == std::string_view::npos || !read_positive(numbers.substr(0, cross), config.threads) ||
      !read_positive(numbers.substr(cross + 1), config.loads)) {
    refuse(R"(the config "{}" is not one of quantize; take configs from Plan::config() or `jitgemm explain`)",
           text);
  }
  return config;
}

}  // namespace jitgemm::ops::quantize
