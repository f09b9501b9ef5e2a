#include "ops/json/entries.hpp"

#include <algorithm>
#include <limits>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace jitgemm::ops {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Blanks the lines that start with '#'. No JSON string spans lines, so they are never data.
std::string without_hash_lines(std::string_view original) {
  std::string text(original);
  for (std::size_t start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    if (trimmed(original.substr(start, end - start)).starts_with('#')) {
      std::fill_n(&text[start], end - start, ' ');
    }
    start = end + 1;
  }
  return text;
}

/// Takes the parser's events rather than a document, which would lose lines and repeated keys.
class Reader final : public Json::json_sax_t {
 public:
  Reader(std::string_view text, std::string_view path)
      : text_(text), path_(path), stream_(without_hash_lines(text)) {}

  std::vector<Entry> read() {
    while (!(stream_ >> std::ws).eof()) {
      if (stream_.peek() == '#') {
        stream_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
      } else if (stream_.peek() == ',' && !entries_.empty()) {
        stream_.ignore();
      } else {
        Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/false,
                        /*ignore_comments=*/true);
      }
    }
    return std::move(entries_);
  }

  bool null() override { return inside() == Part::entry || scalar("null"); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return scalar(std::to_string(value)); }
  bool number_float(double value, const std::string& /*text*/) override {
    return scalar(fmt::format("{}", value));
  }
  bool string(std::string& value) override { return scalar(value); }
  bool binary(Json::binary_t& /*value*/) override { return true; }

  bool key(std::string& name) override {
    if (inside() == Part::entry) key_ = name;
    if (inside() == Part::times) timed_ = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (inside() == Part::file) {
      if (entries_.size() == kMaxProblems) reject("a file holds at most a million problems; split it");
      entries_.emplace_back().line = line();
      return enter(Part::entry);
    }
    return enter(inside() == Part::entry && folded(key_) == "reference_us" ? Part::times : Part::ignored);
  }

  bool start_array(std::size_t /*size*/) override {
    if (inside() == Part::file) return enter(Part::file);
    if (inside() != Part::entry || in_comment()) return enter(Part::ignored);
    scalar("");
    return enter(Part::list);
  }

  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const Json::exception& error) override {
    std::string cause = error.what();
    const bool only_comments_left =
        open_.empty() && position() == text_.size() && cause.find("unexpected end of input") != cause.npos;
    if (only_comments_left) return false;

    // The parser counts lines from the start of this value, and quotes text of any length.
    const std::string quotation = "; last read: '" + token + "'";
    if (const std::size_t at = cause.find(quotation); at != cause.npos) cause.erase(at, quotation.size());
    const std::size_t detail = cause.find(" - ");
    cause = detail == cause.npos ? "a number is too large" : cause.substr(detail + 3);

    const std::size_t last = std::max<std::size_t>(position(), 1) - 1;
    const std::size_t start = text_.substr(0, last).rfind('\n') + 1;
    const std::string_view whole_line = text_.substr(start, text_.find('\n', last) - start);
    constexpr std::size_t kContext = 30;
    reject(
        fmt::format("syntax error at column {}, near {}: {}. Problems are written in UTF-8 JSON: one object, "
                    "an array of them, or one on each line",
                    last - start + 1,
                    excerpt(trimmed(whole_line.substr(std::max(last - start, kContext) - kContext))), cause));
  }

 private:
  enum class Part : std::uint8_t { file, entry, list, times, ignored };

  [[nodiscard]] Part inside() const { return open_.empty() ? Part::file : open_.back(); }
  [[nodiscard]] bool in_comment() const { return folded(key_) == "comment"; }

  bool enter(Part part) {
    if (open_.size() == kMaxNesting)
      reject(fmt::format("arrays and objects nest at most {} deep", kMaxNesting));
    open_.push_back(part);
    return true;
  }

  bool leave() {
    // Judged on the way out, so that nesting past the limit is reported as that.
    if (inside() == Part::ignored && !in_comment()) {
      reject(fmt::format("{} holds nested values; give a number, a string or a flat list", excerpt(key_)));
    }
    open_.pop_back();
    return true;
  }

  bool scalar(const std::string& text) {
    switch (inside()) {
      case Part::file:
        reject(fmt::format(R"(found {} where a problem belongs, such as {{"m": 64, "n": 4096, "k": 4096}})",
                           excerpt(text)));
      case Part::entry:
        if (!in_comment()) entries_.back().members.push_back({key_, text, line()});
        break;
      case Part::list: {
        std::string& list = entries_.back().members.back().text;
        list += list.empty() ? text : ", " + text;
        break;
      }
      case Part::times: add_time(text); break;
      case Part::ignored: break;
    }
    return true;
  }

  void add_time(const std::string& text) {
    if (text == "null") return;
    const Json time = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!time.is_number() || time.get<double>() <= 0) {
      reject(fmt::format(R"({} in "reference_us" is {}; give a positive number of microseconds)",
                         excerpt(timed_), excerpt(text)));
    }
    entries_.back().reference_us[folded(timed_)] = time.get<double>();
  }

  /// The bytes that the parser has taken.
  [[nodiscard]] std::size_t position() const {
    return text_.size() - static_cast<std::size_t>(std::max<std::streamsize>(stream_.rdbuf()->in_avail(), 0));
  }

  /// The line of the last byte taken.
  std::size_t line() {
    for (const std::size_t end = position(); counted_ + 1 < end; ++counted_) {
      if (text_[counted_] == '\n') ++line_;
    }
    return line_;
  }

  [[noreturn]] void reject(const std::string& message) { refuse("{}{}", place(path_, line()), message); }

  std::string_view text_;
  std::string_view path_;
  std::istringstream stream_;
  std::size_t counted_ = 0;  ///< The bytes whose line ends are in `line_`.
  std::size_t line_ = 1;
  std::vector<Part> open_;
  std::string key_;    ///< The last key of the entry.
  std::string timed_;  ///< The last key of its "reference_us".
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<Entry> read_entries(std::string_view text, std::string_view path) {
  if (text.size() > kMaxFileBytes) {
    refuse("{}a problem file holds at most {} MiB; split it, or use ranges of sizes", place(path, 0),
           kMaxFileBytes >> 20U);
  }
  return Reader(text, path).read();
}

std::string place(std::string_view path, std::size_t line) {
  if (path.empty()) return {};
  return line == 0 ? fmt::format("{}: ", path) : fmt::format("{}:{}: ", path, line);
}

bool is_utf8(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::ignore) == json_string(text);
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return json_string(std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : ""));
}

}  // namespace jitgemm::ops
