#include "ops/quantize/json.hpp"

#include <algorithm>
#include <array>

#include "ops/json/options.hpp"
#include "ops/quantize/problem.hpp"

namespace jitgemm::ops::quantize {
namespace {

// clang-format off
constexpr auto kCovers = std::to_array<Choice>({
    {"tensor", Cover::tensor}, {"row", Cover::row}, {"column", Cover::column},
    {"1x128", Cover::row_block}, {"128x1", Cover::column_block}, {"128x128", Cover::square_block}});
constexpr auto kLayouts = std::to_array<Choice>({
    {"row", Layout::row_major}, {"column", Layout::column_major}, {"strided", Layout::strided},
    {"row_major", Layout::row_major}, {"column_major", Layout::column_major}});

constexpr auto kKeys = std::to_array<Key>({
    {"batch", Kind::optional_size, "the number of matrices (default 1)"},
    {"m", Kind::size, "the rows"},
    {"n", Kind::size, "the columns"},
    {"dtype", Kind::dtype, "the type of the input: bf16 (default), f16 or f32"},
    {"out", Kind::dtype, "the type of the output: e4m3 (default), e5m2 or i8"},
    {"scaling", Kind::choice, "what one scale covers: 1x128 (default), 128x1, 128x128, row, column or tensor", kCovers},
    {"scale", Kind::dtype, "the type of the scales: f32 (default) or e8m0"},
    {"power_of_two", Kind::flag, "rounds each scale up to a power of two, as e8m0 always does"},
    {"in_layout", Kind::choice, "row (default), column or strided", kLayouts},
    {"out_layout", Kind::choice, "row (default), column or strided", kLayouts},
    {"in_aligned", Kind::flag, "whether the input's lines are 16-byte aligned (default: as if packed)"},
    {"out_aligned", Kind::flag, "whether the output's lines are 16-byte aligned (default: as if packed)"},
    kMaxSmsKey,
    kDependentLaunchKey,
    kConfigKey});
// clang-format on

struct MatrixKeys {
  Form QuantizeProblem::*form;
  std::string_view dtype, layout, aligned;
};

constexpr std::array kMatrices{MatrixKeys{&QuantizeProblem::in, "dtype", "in_layout", "in_aligned"},
                               MatrixKeys{&QuantizeProblem::out, "out", "out_layout", "out_aligned"}};

std::shared_ptr<const Problem> read(const Fields& fields) {
  QuantizeProblem problem;
  problem.batch = fields.get("batch", problem.batch);
  problem.m = fields.get("m", 0);
  problem.n = fields.get("n", 0);
  for (const MatrixKeys& keys : kMatrices) {
    Form& form = problem.*keys.form;
    form = {fields.get(keys.dtype, form.dtype), fields.get(keys.layout, form.layout)};
    form.aligned = fields.get(keys.aligned, problem.is_aligned_when_packed(form));
  }
  problem.cover = fields.get("scaling", problem.cover);
  problem.scale = fields.get("scale", problem.scale);
  problem.power_of_two = fields.get("power_of_two", problem.power_of_two);
  problem.max_sms = fields.get("max_sms", problem.max_sms);
  problem.dependent_launch = fields.get("dependent_launch", problem.dependent_launch);
  problem.pin(fields.text("config"));
  check_and_normalize(problem);
  return make_problem(problem);
}

/// No size is compiled in, but N is part of the family: it decides how many threads share a row.
bool needs_every_value(const Fields& /*fields*/, std::string_view size) { return size == "n"; }

std::vector<std::string_view> token_dependent_flags(const Fields& fields) {
  std::vector<std::string_view> flags;
  for (const MatrixKeys& keys : kMatrices) {
    if (fields.get(keys.layout, Layout::row_major) == Layout::column_major) flags.push_back(keys.aligned);
  }
  return flags;
}

}  // namespace

constexpr JsonForm kJsonForm = {.name = "quantize",
                                .keys = kKeys,
                                .tokens = "m",
                                .read = read,
                                .needs_every_value = needs_every_value,
                                .token_dependent_flags = token_dependent_flags};

std::string_view name_of(Cover cover) {
  return std::ranges::find(kCovers, static_cast<int>(cover), &Choice::value)->word;
}

std::string to_json(const QuantizeProblem& problem) {
  const QuantizeProblem usual;
  Fields fields(kJsonForm);
  fields.set_unless("batch", problem.batch, usual.batch);
  fields.set("m", problem.m);
  fields.set("n", problem.n);
  for (const MatrixKeys& keys : kMatrices) {
    const Form& form = problem.*keys.form;
    fields.set(keys.dtype, form.dtype);
    fields.set_unless(keys.layout, form.layout, Layout::row_major);
    fields.set_unless(keys.aligned, form.aligned, problem.is_aligned_when_packed(form));
  }
  fields.set("scaling", problem.cover);
  fields.set_unless("scale", problem.scale, usual.scale);
  fields.set_unless("power_of_two", problem.power_of_two, problem.scale == DType::e8m0);
  fields.set_unless("max_sms", problem.max_sms, usual.max_sms);
  fields.set_unless("dependent_launch", problem.dependent_launch, usual.dependent_launch);
  if (problem.is_pinned()) fields.set_text("config", problem.pinned.to_string());
  return fields.to_json();
}

}  // namespace jitgemm::ops::quantize
