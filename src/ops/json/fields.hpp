// A problem's keys with their values: what an operation reads its problem from, and writes it to.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/json/keys.hpp"
#include "ops/operation.hpp"

namespace jitgemm::ops {

class Fields;

/// All that problem files, flags and prewarming know of an operation.
struct JsonForm {
  std::string_view name;
  /// In the order in which they are written.
  std::span<const Key> keys;
  /// The size that counts tokens.
  std::string_view tokens;

  std::shared_ptr<const Problem> (*read)(const Fields& fields);
  /// Whether each value of a size may need other kernels. The rest decide a family only by being 0,
  /// by being 1, and by their remainder modulo 16.
  bool (*needs_every_value)(const Fields& fields, std::string_view size);
  /// The flags whose defaults change with the number of tokens.
  std::vector<std::string_view> (*token_dependent_flags)(const Fields& fields);
  /// Replaces `tokens` where that depends on other keys.
  std::string_view (*tokens_of)(const Fields& fields) = nullptr;

  /// Null if there is none.
  [[nodiscard]] const Key* find(std::string_view key) const;
};

/// The form of the operation of that name. Throws only the rule that the name breaks.
const JsonForm& json_form(std::string_view operation);

class Fields {
 public:
  explicit Fields(const JsonForm& form) : form_(&form) {}

  [[nodiscard]] const JsonForm& form() const { return *form_; }
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }

  /// A number, a flag or an enumerator.
  template <class T>
  [[nodiscard]] T get(std::string_view key, T fallback = {}) const {
    const Field* field = find(key);
    return field != nullptr ? static_cast<T>(field->number) : fallback;
  }
  [[nodiscard]] std::string_view text(std::string_view key) const;

  template <class T>
  void set(std::string_view key, T value) {
    slot(key).number = static_cast<std::int64_t>(value);
  }
  template <class T>
  void set_unless(std::string_view key, T value, T fallback) {
    if (value != fallback) set(key, value);
  }
  /// Under a size, `text` is the JSON of a list or a range, and is written in place of the number.
  void set_text(std::string_view key, std::string_view text) { slot(key).text = text; }

  /// One line. `more` is pasted in after the last member.
  [[nodiscard]] std::string to_json(std::string_view more = {}) const;
  /// The operation and its flags, as a POSIX shell would take them.
  [[nodiscard]] std::string to_arguments() const;

 private:
  struct Field {
    const Key* key = nullptr;
    std::int64_t number = 0;
    std::string text = {};

    [[nodiscard]] std::string written() const { return text.empty() ? write_value(*key, number) : text; }
  };

  [[nodiscard]] const Field* find(std::string_view key) const;
  Field& slot(std::string_view key);

  const JsonForm* form_;
  std::vector<Field> fields_;  ///< In the order of the form's keys.
};

}  // namespace jitgemm::ops
