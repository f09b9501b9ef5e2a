#include "jit/includes.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "jit/compiler.hpp"

namespace jitgemm::jit {
namespace {

/// Moves past blanks and then `token`, if it comes next.
bool consume(std::string_view& line, std::string_view token) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (!line.starts_with(token)) return false;
  line.remove_prefix(token.size());
  return true;
}

bool is_pragma_once(std::string_view line) {
  return consume(line, "#") && consume(line, "pragma") && consume(line, "once");
}

/// Nothing unless the line includes a header that is known. The compiler reports any other.
std::optional<HeaderView> header_included_by(std::string_view line, const Program& program) {
  if (!consume(line, "#") || !consume(line, "include") || !consume(line, "\"")) return std::nullopt;
  const std::string_view name = line.substr(0, line.find('"'));
  for (const Header& header : program.generated) {
    if (header.name == name) return HeaderView{header.name, header.text};
  }
  for (const HeaderView& header : embedded_headers()) {
    if (header.name == name) return header;
  }
  return std::nullopt;
}

/// Adds the headers that `file` reaches to `reached`, and its text with those pasted in to `pasted`, if
/// given. Line markers make the compiler treat that text as it would the files: it names them in its
/// messages, and does not warn of a header's unused constants.
void walk(HeaderView file, const Program& program, std::vector<HeaderView>& reached, std::string* pasted) {
  std::string_view text = file.text;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));

    const std::optional<HeaderView> header = header_included_by(line, program);
    if (header && std::ranges::count(reached, header->name, &HeaderView::name) == 0) {
      reached.push_back(*header);
      if (pasted != nullptr) *pasted += fmt::format("#line 1 \"{}\"\n", header->name);
      walk(*header, program, reached, pasted);
      if (pasted != nullptr) *pasted += fmt::format("#line {} \"{}\"\n", number + 1, file.name);
    } else if (pasted != nullptr) {
      pasted->append(header || is_pragma_once(line) ? "" : line).push_back('\n');
    }
  }
}

}  // namespace

std::vector<HeaderView> reached_headers(const Program& program) {
  std::vector<HeaderView> reached;
  walk({program.name, program.source}, program, reached, nullptr);
  return reached;
}

std::string standalone_source(const Program& program) {
  std::vector<HeaderView> reached;
  std::string pasted;
  walk({program.name + ".cu", program.source}, program, reached, &pasted);
  return pasted;
}

}  // namespace jitgemm::jit
