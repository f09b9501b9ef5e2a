// The keys of a problem's JSON form, and the values that each takes. An operation lists its own in a table.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace jitgemm::ops {

/// A word and the enumerator that it stands for. The first word for a value is written; the rest are aliases.
struct Choice {
  template <class Enum>
  constexpr Choice(std::string_view spelling, Enum enumerator)
      : word(spelling), value(static_cast<int>(enumerator)) {}

  std::string_view word;
  int value;
};

enum class Kind : std::uint8_t {
  size,           ///< Required. In a set of problems it may be a list or a range.
  optional_size,  ///< The same, but with a default.
  count,          ///< One whole number.
  flag,           ///< true or false.
  dtype,          ///< A DType.
  operand,        ///< The DType of an optional operand; true gives kUsualDType, and false leaves it out.
  choice,         ///< One of Key::choices.
  letters,        ///< Any of Key::choices, each a letter with a bit of its own, or "none".
  text,           ///< Printable ASCII.
  source,         ///< Text of any length that is kept exactly, for the operation to check.
};

/// The value of a Kind::operand that is present, with its type left to the operation.
inline constexpr std::int64_t kUsualDType = -1;

struct Key {
  std::string_view name;
  Kind kind;
  std::string_view help;
  std::span<const Choice> choices = {};

  [[nodiscard]] bool is_size() const { return kind == Kind::size || kind == Kind::optional_size; }
};

/// The number that `text` stands for, under a key that is neither a size, text nor source. It is nothing for
/// an operand that is left out. Throws only the rule that the text breaks.
std::optional<std::int64_t> read_value(const Key& key, std::string_view text);

/// The inverse of read_value(), without quotes.
std::string write_value(const Key& key, std::int64_t value);

}  // namespace jitgemm::ops
