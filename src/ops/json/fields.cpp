#include "ops/json/fields.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops {
namespace {

/// One word for a POSIX shell, quoted only if it has to be.
std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/";
  if (!text.empty() && text.find_first_not_of(kPlain) == text.npos) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

}  // namespace

const Key* JsonForm::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key, &Key::name);
  return found == keys.end() ? nullptr : &*found;
}

const Fields::Field* Fields::find(std::string_view key) const {
  const auto found =
      std::ranges::find_if(fields_, [&](const Field& field) { return field.key->name == key; });
  return found == fields_.end() ? nullptr : &*found;
}

Fields::Field& Fields::slot(std::string_view key) {
  const Key* known = form_->find(key);
  if (known == nullptr) refuse(R"({} has no key "{}")", form_->name, key);
  const auto at = std::ranges::lower_bound(fields_, known, {}, &Field::key);
  return at != fields_.end() && at->key == known ? *at : *fields_.insert(at, Field{known});
}

std::string_view Fields::text(std::string_view key) const {
  const Field* field = find(key);
  return field != nullptr ? std::string_view(field->text) : std::string_view();
}

std::string Fields::to_json(std::string_view more) const {
  std::string json = fmt::format(R"({{"op": "{}")", form_->name);
  for (const Field& field : fields_) {
    const Key& key = *field.key;
    const bool bare = key.is_size() || key.kind == Kind::count || key.kind == Kind::flag ||
                      (key.kind == Kind::operand && field.number == kUsualDType);
    json += fmt::format(R"(, "{}": {})", key.name, bare ? field.written() : json_string(field.written()));
  }
  return json.append(more).append("}");
}

std::string Fields::to_arguments() const {
  std::string arguments(form_->name);
  for (const Field& field : fields_) {
    std::string flag(field.key->name);
    std::ranges::replace(flag, '_', '-');
    if (field.key->kind == Kind::flag) {
      arguments += fmt::format(" --{}{}", flag, field.number != 0 ? "" : "=false");
    } else {
      arguments += fmt::format(" --{} {}", flag, shell_word(field.written()));
    }
  }
  return arguments;
}

}  // namespace jitgemm::ops
