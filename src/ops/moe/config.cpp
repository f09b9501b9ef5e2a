#include "ops/moe/config.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace jitgemm::ops::moe {

std::string_view name_of(Path path) { return path == Path::sorted ? "sorted" : "decode"; }

std::string Config::to_string() const {
  if (!products) return std::string(name_of(path));
  return fmt::format("{}/{}/{}", name_of(path), (*products)[kFirst].to_string(),
                     (*products)[kSecond].to_string());
}

Config Config::parse(std::string_view text) {
  const std::size_t first = text.find('/');
  const std::size_t last = text.rfind('/');
  const auto separators = std::ranges::count(text, '/');
  for (const Path path : {Path::sorted, Path::decode}) {
    if (text == name_of(path)) return {path};
    if (separators == 2 && text.substr(0, first) == name_of(path)) {
      return {path, PerProduct<gemm::Config>{gemm::Config::parse(text.substr(first + 1, last - first - 1)),
                                             gemm::Config::parse(text.substr(last + 1))}};
    }
  }
  refuse(
      R"(the config "{}" is not "sorted" or "decode", alone or followed by "/FIRST/SECOND"; take configs from )"
      "Plan::config() or `jitgemm explain`",
      text);
}

}  // namespace jitgemm::ops::moe
