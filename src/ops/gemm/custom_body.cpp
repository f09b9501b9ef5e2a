#include "ops/gemm/custom_body.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

namespace jitgemm::ops::gemm {
namespace {

/// A compiler that has read <math.h> has these two already.
constexpr std::string_view kPreamble = R"(
#pragma nv_diag_error 117, 940  // A path that returns nothing.
#ifndef INFINITY
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FFFFFFF)
#endif
)";

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// The length of the comment, literal, word or single character that `text` starts with.
std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  const char first = text.front();
  std::size_t length = 1;
  if (first == '"' || first == '\'') {
    while (length < text.size() && text[length] != first) length += text[length] == '\\' ? 2 : 1;
    return std::min(length + 1, text.size());
  }
  const bool is_number = first >= '0' && first <= '9';
  const auto continues = [&](char letter) { return is_in_word(letter) || (is_number && letter == '\''); };
  while (is_in_word(first) && length < text.size() && continues(text[length])) ++length;
  return length;
}

/// An expression may end in a semicolon, and may call a lambda that has statements of its own. Anything with
/// a second statement is none, since returning the first would drop the rest in silence.
bool is_expression(std::string_view code) {
  int braces = 0;
  bool has_ended = false;
  std::string_view last;
  while (!code.empty()) {
    const std::string_view token = code.substr(0, token_length(code));
    code.remove_prefix(token.size());
    if (token.starts_with("//") || token.starts_with("/*") ||
        std::isspace(static_cast<unsigned char>(token.front())) != 0)
      continue;
    if (braces == 0 && token == ";") {
      has_ended = true;
      continue;
    }
    if (has_ended || (braces == 0 && token == "return")) return false;
    braces += token == "{" ? 1 : token == "}" ? -1 : 0;
    last = token;
  }
  return last != "}";
}

}  // namespace

std::string custom_body(std::string_view code) {
  // What is missing at the end is reported at the code's last line.
  const auto lines = std::ranges::count(code, '\n') + (code.ends_with('\n') ? 0 : 1);
  const bool returns_it = is_expression(code);
  return fmt::format("{{{}{}#line 1 \"epilogue\"\n{}\n\n#line {}\n{}}}\n", kPreamble,
                     returns_it ? "return\n" : "", code, lines, returns_it ? "; " : "");
}

}  // namespace jitgemm::ops::gemm
