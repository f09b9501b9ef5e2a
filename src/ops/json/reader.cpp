#include "ops/json/reader.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops {
namespace {

constexpr std::size_t kLongestText = 256;

/// Gives an entry's members their meaning.
class EntryReader {
 public:
  EntryReader(const Entry& entry, std::string_view path)
      : entry_(entry),
        path_(path),
        fields_(find_form()),
        labels_{place(path, entry.line), {}, entry.reference_us} {}

  ProblemSet read() && {
    for (const Entry::Member& member : entry_.members) {
      const std::string name = folded(member.key);
      const Key* key = fields_.form().find(name);
      if (key == nullptr && name != "op" && name != "name" && name != "reference_us") reject_key(member);
      try {
        if (is_repeat(name, member, key != nullptr && key->kind == Kind::source)) continue;
        if (name == "reference_us") refuse(R"(give an object of times, such as {{"cublaslt": 12.5}})");
        if (name == "name") labels_.name = member.text;
        if (key != nullptr) read_field(*key, member.text);
      } catch (const Error& rule) {
        reject_value(member, rule);
      }
    }

    std::vector<ProblemSet::Axis> axes;
    for (const Key& key : fields_.form().keys) {
      if (const auto found = sizes_.find(key.name); found != sizes_.end()) {
        axes.push_back({key.name, std::move(found->second)});
      } else if (key.kind == Kind::size) {
        refuse(R"({}"{}" is missing; {} needs it ({}))", labels_.place, key.name, fields_.form().name,
               key.help);
      }
    }
    return {std::move(fields_), std::move(axes), std::move(labels_)};
  }

 private:
  [[nodiscard]] const JsonForm& find_form() const {
    for (const Entry::Member& member : entry_.members) {
      try {
        if (folded(member.key) == "op") return json_form(member.text);
      } catch (const Error& rule) {
        reject_value(member, rule);
      }
    }
    return json_form("gemm");
  }

  bool is_repeat(const std::string& name, const Entry::Member& member, bool is_exact) {
    const auto [earlier, is_new] = seen_.emplace(name, member.text);
    if (!is_new &&
        (is_exact ? earlier->second != member.text : folded(earlier->second) != folded(member.text))) {
      refuse("the same key was already given as {}, so remove one of them", excerpt(earlier->second));
    }
    return !is_new;
  }

  void read_field(const Key& key, std::string_view text) {
    if (key.is_size()) {
      // A command line has no other way to write a list, but a file has.
      if (!path_.empty() && may_part_thousands(text)) {
        refuse("that may be one number or several, so write a number without commas, or a list as an array");
      }
      sizes_[key.name] = read_ranges(text);
    } else if (key.kind == Kind::source) {
      if (!text.empty()) fields_.set_text(key.name, text);
    } else if (key.kind == Kind::text) {
      text = trimmed(text);
      if (std::ranges::any_of(text, [](char letter) { return letter < ' ' || letter > '~'; })) {
        refuse("use only printable ASCII");
      }
      if (text.size() > kLongestText) refuse("use at most {} characters", kLongestText);
      if (!text.empty()) fields_.set_text(key.name, text);
    } else if (const auto value = read_value(key, text)) {
      fields_.set(key.name, *value);
    }
  }

  [[noreturn]] void reject_key(const Entry::Member& member) const {
    std::vector<std::string_view> names = {"op"};
    for (const Key& key : fields_.form().keys) names.push_back(key.name);
    names.insert(names.end(), {"name", "comment", "reference_us"});
    refuse("{}{} has no key {} (given as {}). {}", place(path_, member.line), fields_.form().name,
           excerpt(member.key), excerpt(member.text), suggest(member.key, names));
  }

  [[noreturn]] void reject_value(const Entry::Member& member, const Error& rule) const {
    refuse("{}{} is {}: {}", place(path_, member.line), excerpt(member.key), excerpt(member.text),
           rule.what());
  }

  const Entry& entry_;
  std::string_view path_;
  Fields fields_;
  ProblemSet::Labels labels_;
  std::map<std::string_view, std::vector<Range>> sizes_;
  std::map<std::string, std::string_view> seen_;
};

}  // namespace

std::vector<ProblemSet> read_problem_sets(std::string_view text, std::string_view path) {
  std::vector<Entry> entries = read_entries(text, path);
  if (entries.empty()) {
    refuse(R"({}there is no problem in it; write one such as {{"m": 64, "n": 4096, "k": 4096}})",
           place(path, 0));
  }
  std::vector<ProblemSet> sets;
  sets.reserve(entries.size());
  for (Entry& entry : entries) {
    sets.push_back(EntryReader(entry, path).read());
    entry = {};  // Halves the memory that a large file takes.
  }
  return sets;
}

ProblemSet read_problem_set(std::string_view json) {
  const std::vector<Entry> entries = read_entries(json, {});
  if (entries.size() != 1)
    refuse("{} holds {} problems; give one JSON object", excerpt(json), entries.size());
  return EntryReader(entries.front(), {}).read();
}

}  // namespace jitgemm::ops
