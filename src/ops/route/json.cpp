#include "ops/route/json.hpp"

#include <array>

#include "ops/json/options.hpp"
#include "ops/route/plan.hpp"

namespace jitgemm::ops::route {
namespace {

constexpr auto kScorings =
    std::to_array<Choice>({{"softmax", Scoring::softmax}, {"sigmoid", Scoring::sigmoid}});

// clang-format off
constexpr auto kKeys = std::to_array<Key>({
    {"tokens", Kind::size, "the tokens"},
    {"experts", Kind::size, "the experts"},
    {"topk", Kind::size, "the experts that each token gets"},
    {"dtype", Kind::dtype, "the type of the logits: bf16 (default), f16 or f32"},
    {"scoring", Kind::choice, "softmax (default) or sigmoid", kScorings},
    {"bias", Kind::operand, "adds a bias to the scores for the choice: true for f32, or a type"},
    {"groups", Kind::count, "the equal runs that the experts form (default 1)"},
    {"kept_groups", Kind::count, "the best groups, from which experts are chosen (default 1)"},
    {"renormalize", Kind::flag, "divides a token's weights by their sum"},
    kMaxSmsKey,
    kDependentLaunchKey,
    kConfigKey});
// clang-format on

std::shared_ptr<const Problem> read(const Fields& fields) {
  RouteProblem problem{.tokens = fields.get("tokens", 0),
                       .experts = fields.get("experts", 0),
                       .topk = fields.get("topk", 0),
                       .groups = fields.get("groups", 1),
                       .kept_groups = fields.get("kept_groups", 1),
                       .launch = LaunchChoices::of(fields),
                       .logits = fields.get("dtype", DType::bf16),
                       .scoring = fields.get("scoring", Scoring::softmax),
                       .has_bias = fields.has("bias"),
                       .renormalizes = fields.get("renormalize", false)};
  if (fields.get("bias", kUsualDType) != kUsualDType) problem.bias = fields.get<DType>("bias");
  problem.check_and_normalize();
  return std::make_shared<SingleKernelProblem<RoutePlan>>(problem);
}

bool needs_every_value(const Fields& /*fields*/, std::string_view size) { return size != "tokens"; }

std::vector<std::string_view> token_dependent_flags(const Fields& /*fields*/) { return {}; }

}  // namespace

constexpr JsonForm kJsonForm = {.name = "route",
                                .keys = kKeys,
                                .tokens = "tokens",
                                .read = read,
                                .needs_every_value = needs_every_value,
                                .token_dependent_flags = token_dependent_flags};

std::string RouteProblem::to_json() const {
  Fields fields(kJsonForm);
  fields.set("tokens", tokens);
  fields.set("experts", experts);
  fields.set("topk", topk);
  fields.set("dtype", logits);
  fields.set("scoring", scoring);
  if (has_bias) fields.set("bias", bias);
  if (groups > 1) {
    fields.set("groups", groups);
    fields.set("kept_groups", kept_groups);
  }
  fields.set_unless("renormalize", renormalizes, false);
  launch.write_to(fields);
  return fields.to_json();
}

}  // namespace jitgemm::ops::route
