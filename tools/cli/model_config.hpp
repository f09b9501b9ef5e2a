// A Hugging Face config.json, as numbers and words.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jitgemm::cli {

/// Every accessor refuses a value of the wrong kind, with the file's path. A null counts as not given.
class ModelConfig {
 public:
  /// `path` is the file, or the folder that holds it.
  explicit ModelConfig(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// An empty array or object counts as not given too.
  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  /// In lower case. A member of a nested object is named "outer.inner", and one of an array "outer.0".
  [[nodiscard]] std::optional<std::string> word(const std::string& key) const;
  /// One of these words, of which the first is the default.
  [[nodiscard]] std::string choice(const std::string& key, const std::vector<std::string_view>& words) const;
  /// The keys of what an object or an array holds, in order.
  [[nodiscard]] std::vector<std::string> members(const std::string& key) const;
  /// A whole number of 1 or more, which must be given.
  [[nodiscard]] std::int64_t size(const std::string& key) const;
  /// A whole number of 0 or more.
  [[nodiscard]] std::int64_t number(const std::string& key, std::int64_t fallback) const;
  [[nodiscard]] bool flag(const std::string& key, bool fallback = false) const;

 private:
  [[nodiscard]] std::int64_t whole_number(const std::string& key, int least) const;

  std::string path_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::vector<std::string>> members_;
};

}  // namespace jitgemm::cli
