#include "ops/json/keys.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <jitgemm/tensor.hpp>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/json/sizes.hpp"

namespace jitgemm::ops {
namespace {

constexpr auto kFlags = std::to_array<Choice>(
    {{"true", 1}, {"false", 0}, {"yes", 1}, {"no", 0}, {"on", 1}, {"off", 0}, {"1", 1}, {"0", 0}});

// clang-format off
constexpr auto kDTypes = std::to_array<Choice>({
    {"bf16", DType::bf16}, {"bfloat16", DType::bf16},
    {"f16", DType::f16},   {"float16", DType::f16}, {"fp16", DType::f16}, {"half", DType::f16},
    {"f32", DType::f32},   {"float32", DType::f32}, {"fp32", DType::f32}, {"float", DType::f32},
    {"i8", DType::i8},     {"int8", DType::i8},
    {"i32", DType::i32},   {"int32", DType::i32},
    {"e4m3", DType::e4m3}, {"float8_e4m3fn", DType::e4m3}, {"fp8", DType::e4m3},
    {"e5m2", DType::e5m2}, {"float8_e5m2", DType::e5m2},
    {"e8m0", DType::e8m0}, {"float8_e8m0fnu", DType::e8m0}, {"ue8m0", DType::e8m0},
});
// clang-format on

std::span<const Choice> choices_of(const Key& key) {
  if (key.kind == Kind::flag) return kFlags;
  if (key.kind == Kind::dtype || key.kind == Kind::operand) return kDTypes;
  return key.choices;
}

std::optional<int> look_up(std::span<const Choice> choices, std::string_view word) {
  const auto found = std::ranges::find(choices, word, &Choice::word);
  return found == choices.end() ? std::nullopt : std::optional(found->value);
}

int read_choice(const Key& key, std::string_view word) {
  constexpr std::string_view kTorch = "torch.";
  if (word.starts_with(kTorch)) word.remove_prefix(kTorch.size());
  if (const auto value = look_up(choices_of(key), word)) return *value;

  std::vector<std::string_view> words;
  for (const Choice& choice : choices_of(key)) words.push_back(choice.word);
  if (key.kind == Kind::operand) words.insert(words.end(), {"true", "false"});
  if (key.kind == Kind::flag) refuse("that key is a switch ({}). {}", key.help, suggest(word, words));
  refuse("{}. {}", word.find(',') == word.npos ? "that is not a valid value" : "only a size may be a list",
         suggest(word, words));
}

int read_letters(const Key& key, std::string_view word) {
  if (word == "none" || word == "false") return 0;
  int bits = 0;
  for (const char& letter : word) {
    if (letter == ',' || letter == '_') continue;
    const auto bit = look_up(key.choices, {&letter, 1});
    if (!bit) refuse(R"(give any of the letters of "{}", or "none")", write_value(key, ~0));
    bits |= *bit;
  }
  return bits;
}

}  // namespace

std::optional<std::int64_t> read_value(const Key& key, std::string_view text) {
  if (key.kind == Kind::count) return read_count(text);
  const std::string word = folded(text);
  if (key.kind == Kind::letters) return read_letters(key, word);
  if (key.kind == Kind::operand) {
    const auto present = word == "none" ? 0 : look_up(kFlags, word);
    if (present) return *present != 0 ? std::optional(kUsualDType) : std::nullopt;
  }
  return read_choice(key, word);
}

std::string write_value(const Key& key, std::int64_t value) {
  if (key.is_size() || key.kind == Kind::count) return std::to_string(value);
  if (key.kind == Kind::operand && value == kUsualDType) return "true";
  if (key.kind == Kind::letters) {
    std::string letters;
    for (const Choice& choice : key.choices) {
      if ((value & choice.value) != 0) letters += choice.word;
    }
    return letters.empty() ? "none" : letters;
  }
  const std::span<const Choice> choices = choices_of(key);
  const auto found = std::ranges::find(choices, value, &Choice::value);
  if (found == choices.end()) refuse(R"("{}" has no value numbered {})", key.name, value);
  return std::string(found->word);
}

}  // namespace jitgemm::ops
