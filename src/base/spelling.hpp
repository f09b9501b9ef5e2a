// Help for words that people type.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace jitgemm {

/// Without the blanks at either end.
std::string_view trimmed(std::string_view text);

/// Trimmed and in lower case, with underscores for hyphens and spaces.
std::string folded(std::string_view word);

/// The end of a message about a word that is none of `valid`: the nearest one, if any is near, and then all.
std::string suggest(std::string_view word, std::span<const std::string_view> valid);

}  // namespace jitgemm
