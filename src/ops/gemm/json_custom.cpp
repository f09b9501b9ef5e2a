// A custom epilogue in a problem file, where a tensor is written as name[:type][:layout][:aligned|unaligned].
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/gemm/custom.hpp"
#include "ops/gemm/json_keys.hpp"
#include "ops/gemm/matrix.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops::gemm {
namespace {

constexpr auto kLayouts = std::to_array<Choice>({{"row", kN},
                                                 {"column", kT},
                                                 {"strided", kS},
                                                 {"per_row", Layout::per_row},
                                                 {"per_column", Layout::per_column},
                                                 {"row_major", kN},
                                                 {"column_major", kT}});
constexpr Key kLayoutKey = {"layout", Kind::choice, "", kLayouts};
constexpr Key kTypeKey = {"type", Kind::dtype, ""};

std::vector<std::string> parts_of(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (trimmed(text).empty()) return parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::vector<std::string> names_of(std::vector<std::string> tensors) {
  for (std::string& tensor : tensors)
    tensor = std::string(trimmed(std::string_view(tensor).substr(0, tensor.find(':'))));
  return tensors;
}

/// Applies the words that follow a tensor's name.
void describe(Form& form, std::string_view tensor, bool with_alignment) {
  const std::vector<std::string> words = parts_of(tensor, ':');
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string word = folded(words[i]);
    if (word == "aligned" || word == "unaligned") {
      if (with_alignment) form.aligned = word == "aligned";
    } else if (const auto* layout = std::ranges::find(kLayouts, word, &Choice::word);
               layout != kLayouts.end()) {
      form.layout = static_cast<Layout>(layout->value);
    } else {
      try {
        form.dtype = static_cast<DType>(read_value(kTypeKey, word).value_or(0));
      } catch (const Error&) {
        refuse(
            "the custom operand {} holds {}, but after a name come a type such as f32, a layout (row, "
            "column, "
            "strided, per_row or per_column), and aligned or unaligned",
            excerpt(tensor), excerpt(words[i]));
      }
    }
  }
  form.aligned &= is_matrix(form);
}

}  // namespace

void read_custom(const Fields& fields, GemmProblem& problem, bool with_alignment) {
  if (std::ranges::none_of(kCustomKeys, [&](const Key& key) { return fields.has(key.name); })) return;
  const std::vector<std::string> inputs = parts_of(fields.text("inputs"), ',');
  const std::vector<std::string> outputs = parts_of(fields.text("outputs"), ',');
  const CustomText text{std::string(fields.text("epilogue")), names_of(inputs),
                        parts_of(fields.text("scalars"), ','), names_of(outputs)};
  problem.custom.text = checked_digest(text);
  problem.custom.scalars = static_cast<std::uint8_t>(text.scalars.size());
  problem.custom_text = std::make_shared<const CustomText>(text);

  const auto read = [&](Form& form, std::string_view tensor) {
    if (!form.present()) form = default_form(problem, Role::custom_input);
    describe(form, tensor, with_alignment);
    return form.dtype;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_custom_input_type(text.inputs[i], read(problem.custom.inputs[i], inputs[i]));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_custom_output_type(text.outputs[i], read(problem.custom.outputs[i], outputs[i]));
    if (!is_matrix(problem.custom.outputs[i])) {
      refuse("the custom output {} is a vector, but must be a matrix like the output", text.outputs[i]);
    }
  }
}

void write_custom(const GemmProblem& problem, const GemmProblem& packed, Fields& fields) {
  if (problem.custom_text == nullptr) return;
  std::vector<std::string> inputs, outputs;
  for (const Slot slot : Slots(problem)) {
    if (!slot.is_custom()) continue;
    const Form& form = form_of(problem, slot);
    std::string tensor = fmt::format("{}:{}", operand_name(problem, slot), name_of(form.dtype));
    if (form.layout != problem.out.layout)
      tensor += fmt::format(":{}", write_value(kLayoutKey, static_cast<int>(form.layout)));
    if (form != form_of(packed, slot)) tensor += form.aligned ? ":aligned" : ":unaligned";
    (slot.is_output() ? outputs : inputs).push_back(tensor);
  }
  const auto write_list = [&](std::string_view key, const std::vector<std::string>& list) {
    if (!list.empty()) fields.set_text(key, fmt::format("{}", fmt::join(list, ", ")));
  };
  fields.set_text("epilogue", problem.custom_text->code);
  write_list("inputs", inputs);
  write_list("scalars", problem.custom_text->scalars);
  write_list("outputs", outputs);
}

}  // namespace jitgemm::ops::gemm
