#include "ops/gemm/custom.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops::gemm {
namespace {

constexpr auto kBuiltInNames =
    std::to_array<std::string_view>({"acc", "batch", "column", "gate", "row", "up"});

// clang-format off
constexpr auto kKeywords = std::to_array<std::string_view>({
    "alignas", "alignof", "and", "and_eq", "asm", "auto", "bitand", "bitor", "bool", "break", "case", "catch",
    "char", "char16_t", "char32_t", "char8_t", "class", "co_await", "co_return", "co_yield", "compl",
    "concept", "const", "const_cast", "consteval", "constexpr", "constinit", "continue", "decltype",
    "default", "delete", "do", "double", "dynamic_cast", "else", "enum", "explicit", "export", "extern",
    "false", "float", "for", "friend", "goto", "if", "inline", "int", "long", "mutable", "namespace", "new",
    "noexcept", "not", "not_eq", "nullptr", "operator", "or", "or_eq", "private", "protected", "public",
    "register", "reinterpret_cast", "requires", "return", "short", "signed", "sizeof", "static",
    "static_assert", "static_cast", "struct", "switch", "template", "this", "thread_local", "throw", "true",
    "try", "typedef", "typeid", "typename", "union", "unsigned", "using", "virtual", "void", "volatile",
    "wchar_t", "while", "xor", "xor_eq"});
// clang-format on
static_assert(std::ranges::is_sorted(kKeywords));

/// For each first character, a bit for each length that a keyword with it has. It spares most names the
/// search.
constexpr auto kKeywordLengths = [] {
  std::array<std::uint64_t, 'z' + 1> lengths{};
  for (const std::string_view keyword : kKeywords)
    lengths[keyword.front()] |= std::uint64_t{1} << keyword.size();
  return lengths;
}();

/// `name` is an identifier of at most kMaxCustomNameLength characters.
bool is_keyword(std::string_view name) {
  return (kKeywordLengths[name.front()] >> name.size() & 1U) != 0 &&
         std::ranges::binary_search(kKeywords, name);
}

bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'); }

bool is_identifier(std::string_view name) {
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, [](char letter) {
    return is_letter(letter) || (letter >= '0' && letter <= '9') || letter == '_';
  });
}

/// Null if an operand may have this name.
const char* why_unusable(std::string_view name) {
  if (!is_identifier(name)) return "must be a letter followed by letters, digits and underscores";
  if (std::ranges::find(kBuiltInNames, name) != kBuiltInNames.end()) {
    return "the code already sees acc, gate, up, row, column and batch; choose another";
  }
  if (is_keyword(name)) return "that is a keyword of C++; choose another";
  if (name == "INFINITY" || name == "NAN" || name == "NULL") return "that is a macro; choose another";
  if (name.find("__") != name.npos || name.starts_with("jitgemm") || name.starts_with("JITGEMM")) {
    return "names that hold __ or start with jitgemm are reserved; choose another";
  }
  return nullptr;
}

std::string_view name_in(const std::string& name) { return name; }
template <class Value>
std::string_view name_in(const Named<Value>& operand) {
  return operand.name;
}

/// Checks the code and the names as they are added, and lays them out on the stack to be hashed.
class TextHasher {
 public:
  explicit TextHasher(std::string_view code) {
    if (trimmed(code).empty()) refuse("the custom epilogue has no code; write one such as \"acc + x\"");
    if (code.size() > kMaxCustomCodeBytes) {
      refuse("the custom epilogue has {} bytes of code, but the limit is {}", code.size(),
             kMaxCustomCodeBytes);
    }
    if (code.find('\0') != code.npos)
      refuse("the custom epilogue's code holds a zero byte, but must be text");
    size_ = std::ranges::copy(hash(code).bytes, bytes_.begin()).out - bytes_.begin();
  }

  template <class List>
  void add(std::string_view kind, const List& operands, std::size_t most) {
    if (operands.size() > most) {
      refuse("the custom epilogue has {} {}s, but the limit is {}", operands.size(), kind, most);
    }
    for (const auto& operand : operands) add_name(kind, name_in(operand));
    bytes_[size_++] = ';';
  }

  [[nodiscard]] Digest digest() const { return hash({bytes_.data(), size_}); }

 private:
  void add_name(std::string_view kind, std::string_view name) {
    if (name.size() > kMaxCustomNameLength) {
      refuse("a custom {} is named {}, but a name has at most {} characters", kind, excerpt(name),
             kMaxCustomNameLength);
    }
    if (const char* rule = why_unusable(name)) {
      refuse("a custom {} is named {}, but {}{}", kind, excerpt(name), is_identifier(name) ? "" : "a name ",
             rule);
    }
    const std::string_view earlier(bytes_.data() + sizeof(Digest), size_ - sizeof(Digest));
    const std::size_t start = size_;
    bytes_[size_++] = '(';
    size_ += name.copy(&bytes_[size_], name.size());
    bytes_[size_++] = ')';
    if (earlier.find({&bytes_[start], size_ - start}) != earlier.npos) {
      refuse("two operands of the custom epilogue are named {}; give each its own name", excerpt(name));
    }
  }

  static constexpr std::size_t kLists = 3;
  static constexpr std::size_t kMaxNames = kMaxCustomInputs + kMaxCustomScalars + kMaxCustomOutputs;
  std::array<char, sizeof(Digest) + kMaxNames*(kMaxCustomNameLength + 2) + kLists> bytes_;
  std::size_t size_ = 0;
};

template <class Text>
Digest digest_of(const Text& text) {
  TextHasher hasher(text.code);
  hasher.add("input", text.inputs, kMaxCustomInputs);
  hasher.add("scalar", text.scalars, kMaxCustomScalars);
  hasher.add("output", text.outputs, kMaxCustomOutputs);
  return hasher.digest();
}

template <class Value>
std::vector<std::string> names_in(const std::vector<Named<Value>>& operands) {
  std::vector<std::string> names(operands.size());
  std::ranges::transform(operands, names.begin(), &Named<Value>::name);
  return names;
}

}  // namespace

Digest checked_digest(const CustomEpilogue& custom) { return digest_of(custom); }
Digest checked_digest(const CustomText& text) { return digest_of(text); }

void check_custom_input_type(std::string_view name, DType dtype) {
  if (!is_real(dtype) && dtype != DType::i32) {
    refuse("the custom input {} is {}, but must be bf16, f16, f32 or i32", name, name_of(dtype));
  }
}

void check_custom_output_type(std::string_view name, DType dtype) {
  if (!is_real(dtype))
    refuse("the custom output {} is {}, but must be bf16, f16 or f32", name, name_of(dtype));
}

GemmProblem with_text(GemmProblem problem, const CustomEpilogue& custom) {
  if (!is_given(custom)) return problem;
  // A problem file could not hold such code, so it could never be prewarmed.
  if (!is_utf8(custom.code)) refuse("the custom epilogue's code is not UTF-8; convert it, comments included");
  problem.custom_text = std::make_shared<const CustomText>(
      CustomText{custom.code, names_in(custom.inputs), names_in(custom.scalars), names_in(custom.outputs)});
  return problem;
}

}  // namespace jitgemm::ops::gemm
