#include "ops/permute/json.hpp"

#include <array>

#include "ops/json/options.hpp"
#include "ops/permute/plan.hpp"

namespace jitgemm::ops::permute {
namespace {

constexpr auto kOrders = std::to_array<Choice>(
    {{"permuted_16", WeightOrder::permuted_16}, {"permuted_32", WeightOrder::permuted_32}});

// clang-format off
constexpr auto kKeys = std::to_array<Key>({
    {"experts", Kind::optional_size, "the number of matrices (default 1)"},
    {"n", Kind::size, "the rows of each matrix"},
    {"k", Kind::size, "the length of a row"},
    {"dtype", Kind::dtype, "the type of the weights: bf16 (default), f16, e4m3, e5m2 or i8"},
    {"order", Kind::choice, "permuted_16 (default) or permuted_32", kOrders},
    {"inverse", Kind::flag, "goes from the permuted order to the plain one"},
    {"aligned", Kind::flag, "whether the plain rows are contiguous and 16-byte aligned (default true)"},
    kMaxSmsKey,
    kDependentLaunchKey,
    kConfigKey});
// clang-format on

std::shared_ptr<const Problem> read(const Fields& fields) {
  const PermuteProblem usual;
  const PermuteProblem problem{.experts = fields.get("experts", usual.experts),
                               .n = fields.get("n", 0),
                               .k = fields.get("k", 0),
                               .launch = LaunchChoices::of(fields),
                               .dtype = fields.get("dtype", usual.dtype),
                               .order = fields.get("order", usual.order),
                               .inverse = fields.get("inverse", usual.inverse),
                               .aligned = fields.get("aligned", usual.aligned)};
  problem.check();
  return std::make_shared<SingleKernelProblem<PermutePlan>>(problem);
}

/// None is, but N and K have rules that a sample of a range would break.
bool needs_every_value(const Fields& /*fields*/, std::string_view size) { return size != "experts"; }

std::vector<std::string_view> token_dependent_flags(const Fields& /*fields*/) { return {}; }

}  // namespace

constexpr JsonForm kJsonForm = {.name = "permute_weights",
                                .keys = kKeys,
                                .tokens = "experts",
                                .read = read,
                                .needs_every_value = needs_every_value,
                                .token_dependent_flags = token_dependent_flags};

std::string PermuteProblem::to_json() const {
  const PermuteProblem usual;
  Fields fields(kJsonForm);
  fields.set("experts", experts);
  fields.set("n", n);
  fields.set("k", k);
  fields.set("dtype", dtype);
  fields.set("order", order);
  fields.set_unless("inverse", inverse, usual.inverse);
  fields.set_unless("aligned", aligned, usual.aligned);
  launch.write_to(fields);
  return fields.to_json();
}

}  // namespace jitgemm::ops::permute
