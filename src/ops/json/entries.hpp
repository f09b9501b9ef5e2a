// The syntax of a problem file: from JSON text to keys and values, whatever they mean.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace jitgemm::ops {

inline constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20U;
inline constexpr std::size_t kMaxNesting = 32;
inline constexpr std::size_t kMaxProblems = 1'000'000;

/// One JSON object. Its "comment" and every null are dropped.
struct Entry {
  struct Member {
    std::string key;
    /// Numbers, switches and strings are all text, as on a command line. ", " joins the items of an array.
    std::string text;
    std::size_t line = 0;
  };

  std::vector<Member> members;
  std::map<std::string, double> reference_us;
  std::size_t line = 0;
};

/// The objects of a text that holds one, an array of them, or one after another. `path` is for messages.
std::vector<Entry> read_entries(std::string_view text, std::string_view path);

/// What starts a message: "path:line: ", or nothing for a text that is no file's.
std::string place(std::string_view path, std::size_t line);

bool is_utf8(std::string_view text);

/// As a JSON string.
std::string json_string(std::string_view text);

/// As a JSON string, cut to a length that suits a message.
std::string excerpt(std::string_view text);

}  // namespace jitgemm::ops
