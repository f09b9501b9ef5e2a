#include "model_config.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/spelling.hpp"

namespace jitgemm::cli {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t kMaxBytes = std::uint64_t{64} << 20U;
/// As in quantization_config.config_groups.group_0.weights.block_structure.0.
constexpr int kDeepestKey = 6;

Json read_document(const std::string& path) {
  std::optional<std::string> text;
  try {
    text = read_file(path, kMaxBytes);
  } catch (const Error& error) {
    refuse("{}; --model takes a model's config.json", error.what());
  }
  if (!text) refuse("there is no {}; --model takes the path of a model's config.json", path);
  try {
    return Json::parse(*text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse("{}: {:.200}. A model's config is UTF-8 JSON", path, cause.substr(cause.find(' ') + 1));
  }
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_primitive() ? value.dump() : fmt::format("an {}", value.type_name());
}

}  // namespace

ModelConfig::ModelConfig(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path_, ignored)) path_ = std::filesystem::path(path_) / "config.json";
  const Json document = read_document(path_);
  if (!document.is_object()) refuse("{} holds no JSON object; --model takes a model's config.json", path_);
  std::vector<std::pair<std::string, const Json*>> level = {{"", &document}};
  for (int depth = 0; depth < kDeepestKey; ++depth) {
    for (const auto& [outer, holder] : std::exchange(level, {})) {
      for (const auto& member : holder->items()) {
        const Json& value = member.value();
        if (value.empty()) continue;
        const std::string key = (outer.empty() ? "" : outer + ".") + folded(member.key());
        values_[key] = text_of(value);
        members_[outer].push_back(key);
        if (value.is_structured()) level.emplace_back(key, &value);
      }
    }
  }
}

std::string ModelConfig::choice(const std::string& key, const std::vector<std::string_view>& words) const {
  std::string value = word(key).value_or(std::string(words.front()));
  if (std::ranges::count(words, value) == 0)
    refuse(R"({}: "{}" is "{:.60}". {})", path_, key, value, suggest(value, words));
  return value;
}

std::vector<std::string> ModelConfig::members(const std::string& key) const {
  return members_.contains(key) ? members_.at(key) : std::vector<std::string>();
}

std::optional<std::string> ModelConfig::word(const std::string& key) const {
  return has(key) ? std::optional(folded(values_.at(key))) : std::nullopt;
}

std::int64_t ModelConfig::whole_number(const std::string& key, int least) const {
  constexpr int kLargest = std::numeric_limits<std::int32_t>::max();
  const Json parsed = Json::parse(values_.at(key), nullptr, /*allow_exceptions=*/false);
  const double value = parsed.is_number() ? parsed.get<double>() : -1;
  if (value < least || value > kLargest || value != std::floor(value)) {
    refuse(R"({}: "{}" is {:.60}; it must be a whole number from {} to {})", path_, key, values_.at(key),
           least, kLargest);
  }
  return static_cast<std::int64_t>(value);
}

std::int64_t ModelConfig::size(const std::string& key) const {
  if (!has(key)) refuse(R"({}: "{}" is missing, and this model's products depend on it)", path_, key);
  return whole_number(key, 1);
}

std::int64_t ModelConfig::number(const std::string& key, std::int64_t fallback) const {
  return has(key) ? whole_number(key, 0) : fallback;
}

bool ModelConfig::flag(const std::string& key, bool fallback) const {
  const std::optional<std::string> value = word(key);
  if (!value) return fallback;
  if (value != "true" && value != "false") {
    refuse(R"({}: "{}" is {:.60}; it must be true or false)", path_, key, values_.at(key));
  }
  return value == "true";
}

}  // namespace jitgemm::cli
